// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/arguments.h"

#include "inproc/tracer/cuda/allocations.h"
#include "inproc/tracer/cuda/launch.h"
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

struct span argument_beginning(const struct given_arguments *given,
                               const struct cuda_layout *layout, size_t index)
{
    struct slot slot = layout->slots[index];

    if (slot.use != SLOT_STRUCT || !given->packed.data || given->packed.size <= slot.offset)
        return (struct span){0};
    return (struct span){.data = (const char *)given->packed.data + slot.offset,
                         .size = min_u64(given->packed.size - slot.offset, slot.size)};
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

bool bound_kernel_init(struct bound_kernel *bound, const struct launch_params *launch)
{
    const struct cuda_layout *layout = launch->layout;
    const struct given_arguments *given = &launch->arguments;
    const struct signature *signature = layout->signature;
    struct argument_value *values = signature->count <= INLINE_ARGUMENTS
                                        ? bound->inline_values
                                        : malloc(signature->count * sizeof *values);

    if (!values)
        return false;
    bound->kernel =
        (struct kernel){.signature = signature, .values = values, .build = layout->build};
    bound->layout = layout;
    bound->shape = &launch->shape;
    bound->pointers.count = 0;
    bound->missing.value = 0;
    for (size_t i = 0; i < signature->count; i++) {
        const struct slot *slot = &layout->slots[i];
        struct span value = {.data = argument_bytes(given, layout, i), .size = slot->size};

        if (!value.data)
            value = argument_beginning(given, layout, i);

        void *bytes = (void *)value.data;

        if (bytes && value.size < slot->size)
            bound->missing = (struct launch_attribute){.kind = ATTRIBUTE_MISSING_BYTES,
                                                       .argument = i,
                                                       .value = (int64_t)(slot->size - value.size)};
        values[i] = bytes ? (struct argument_value){.kind = ARGUMENT_BYTES,
                                                    .size = value.size,
                                                    .bytes = bytes}
                          : (struct argument_value){.kind = ARGUMENT_UNSET};
        if (bytes && slot->use == SLOT_STRUCT)
            inner_pointers_find(&bound->pointers, i, value);
        else if (bytes && slot->use != SLOT_NUMBER)
            bind_pointer(&bound->kernel, &values[i], slot->use == SLOT_POINTER);
    }
    return true;
}

void bound_kernel_free(struct bound_kernel *bound)
{
    if (bound->kernel.values != bound->inline_values)
        free(bound->kernel.values);
}
