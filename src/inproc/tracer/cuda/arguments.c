// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/arguments.h"

#include "inproc/tracer/cuda/allocations.h"
#include "inproc/tracer/objects/blocks.h"

#include <stdlib.h>

#define WORD sizeof(uint64_t)

struct span arguments_in_extra(void **extra)
{
    struct span packed = {NULL, 0};

    for (; extra &&
           (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
         extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            packed.data = extra[1];
        else if (extra[1])
            packed.size = *(size_t *)extra[1];
    }
    return packed;
}

void inner_pointers_find(struct inner_pointers *pointers, size_t index, struct span value)
{
    session_lock();
    for (size_t at = 0; at + WORD <= value.size && pointers->count < INNER_POINTERS_SHOWN;
         at += WORD) {
        const char *word = (const char *)load_unsigned((const char *)value.data + at, WORD);
        const struct range *range =
            (uintptr_t)word > UINT32_MAX ? ranges_holding(&shared_allocations, word) : NULL;

        if (range)
            pointers->list[pointers->count++] =
                (struct inner_pointer){.argument = index,
                                       .at = at,
                                       .object = range->memory->root,
                                       .offset = (uint64_t)(word - range->start)};
    }
    session_unlock();
}

static void bind_pointer(const struct kernel *kernel, struct argument_value *value, bool is_typed)
{
    const char *pointer = (const char *)load_unsigned(value->bytes, WORD);
    struct range range;

    if (find_pointee(pointer, &range)) {
        argument_set_memory(value, range.memory, (uint64_t)(pointer - range.start));
        return;
    }
    if (is_typed)
        *value = pointer ? (struct argument_value){.kind = ARGUMENT_POINTER,
                                                   .size = WORD,
                                                   .bytes = value->bytes}
                         : (struct argument_value){.kind = ARGUMENT_NULL};
    if (pointer)
        allocation_resolve_unknown(kernel, value, (uintptr_t)pointer, is_typed);
}

bool bound_kernel_init(struct bound_kernel *bound, const struct cuda_layout *layout,
                       const struct given_arguments *given)
{
    const struct signature *signature = layout->signature;
    struct argument_value *values = signature->count <= INLINE_ARGUMENTS
                                        ? bound->inline_values
                                        : malloc(signature->count * sizeof *values);

    if (!values)
        return false;
    bound->kernel =
        (struct kernel){.signature = signature, .values = values, .build = layout->build};
    bound->layout = layout;
    bound->pointers.count = 0;
    for (size_t i = 0; i < signature->count; i++) {
        const struct slot *slot = &layout->slots[i];
        void *bytes = (void *)argument_bytes(given, layout, i);

        values[i] = bytes ? (struct argument_value){.kind = ARGUMENT_BYTES,
                                                    .size = slot->size,
                                                    .bytes = bytes}
                          : (struct argument_value){.kind = ARGUMENT_UNSET};
        if (bytes && slot->use == SLOT_STRUCT)
            inner_pointers_find(&bound->pointers, i, (struct span){bytes, slot->size});
        else if (bytes && slot->use != SLOT_NUMBER)
            bind_pointer(&bound->kernel, &values[i], slot->use == SLOT_POINTER);
    }
    return true;
}

void bound_kernel_free(struct bound_kernel *bound)
{
    if (bound->kernel.values != bound->inline_values)
        free(bound->kernel.values);
    free(bound->kernel.indirect_pointers.bytes);
}

/* Adds the allocation and adjoining mappings, which may form one buffer. Needs the session lock. */
static void add_indirect(struct kernel *kernel, const void *pointer, bool is_argument)
{
    struct argument_value *indirect_pointers = &kernel->indirect_pointers;
    const struct range *range = ranges_holding(&shared_allocations, pointer);

    if (!range)
        return;

    const struct range *end = shared_allocations.list + shared_allocations.count;

    for (const struct range *next = range;
         next == range ||
         (next < end && next->memory->adjoins_next && next[-1].memory->adjoins_next &&
          next->start == next[-1].start + next[-1].bytes);
         next++) {
        void *grown =
            next == range && is_argument
                ? NULL
                : realloc(indirect_pointers->bytes, indirect_pointers->size + sizeof pointer);

        if (grown) {
            memcpy((char *)grown + indirect_pointers->size, &next->start, sizeof pointer);
            indirect_pointers->bytes = grown;
            indirect_pointers->size += sizeof pointer;
        }
    }
}

struct footprint *bound_kernel_footprint(struct bound_kernel *bound,
                                         const struct cuda_module *module)
{
    struct kernel *kernel = &bound->kernel;
    bool may_have_handle = false;

    session_lock();
    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct argument_value *value = &kernel->values[i];
        bool searched = value->kind == ARGUMENT_BYTES && bound->layout->slots[i].use != SLOT_NUMBER;

        may_have_handle |= searched;
        if (argument_live_memory(value))
            add_indirect(kernel, value->memory->handle, true);
        for (size_t at = 0; searched && at + WORD <= value->size; at += WORD)
            add_indirect(kernel, (const void *)load_unsigned((const char *)value->bytes + at, WORD),
                         false);
    }
    for (size_t i = 0; module && i < module->variable_count; i++)
        add_indirect(kernel, (const void *)module->variables[i], false);
    session_unlock();

    struct footprint *footprint = footprint_of(kernel);

    if (!footprint)
        return NULL;
    /* Every wait has a time-out here, so sharing with the host is no reason to avoid one. */
    footprint->shares_with_host = false;
    footprint->unsupported = bound->layout->unsupported;
    footprint->doubt =
        may_have_handle && textures_exist()
            ? "it may use a texture, a surface or a tensor map, and those are not captured"
            : NULL;
    for (size_t i = 0; i < footprint->count; i++)
        if (footprint->regions[i].memory.owner != module)
            footprint->regions[i].memory.variable = NULL;
    if (bound->layout->is_unknown) {
        static struct memory nothing = {.whole = &nothing};

        footprint->regions[footprint->count++] = (struct footprint_region){
            .memory = nothing,
            .parameter = {.name = INDIRECT_NAME, .element = element_named("", 0)}};
    }
    return footprint;
}
