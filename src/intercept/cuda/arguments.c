// SPDX-License-Identifier: MIT
#include "intercept/cuda/arguments.h"

#include "intercept/cuda/allocations.h"

#include <stdlib.h>

#define WORD sizeof(uint64_t)

struct given_arguments arguments_given(void **each, void **extra)
{
    struct given_arguments given = {each};

    for (; !each && extra &&
           (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
         extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            given.packed.data = extra[1];
        else if (extra[1])
            given.packed.size = *(size_t *)extra[1];
    }
    return given;
}

const void *argument_bytes(const struct given_arguments *given, const struct layout *layout,
                           size_t index)
{
    struct slot slot = layout->slots[index];

    if (given->each)
        return given->each[index];
    return given->packed.data && (size_t)slot.offset + slot.size <= given->packed.size
               ? (const char *)given->packed.data + slot.offset
               : NULL;
}

static bool is_pointer(const struct parameter *parameter)
{
    return parameter->role == ROLE_INPUT || parameter->role == ROLE_OUTPUT;
}

static bool may_hold_pointers(const struct argument_value *value, const struct parameter *parameter)
{
    return value->kind == ARGUMENT_BYTES && value->size >= WORD &&
           !scalar_is_real(parameter->element.scalar);
}

/* Needs the session lock, like the next. */
static void find_inner_pointers(struct bound_kernel *bound, size_t index)
{
    const struct argument_value *value = &bound->kernel.values[index];

    for (size_t at = 0; at + WORD <= value->size && bound->pointer_count < INNER_POINTERS_SHOWN;
         at += WORD) {
        const char *word = (const char *)load_unsigned((const char *)value->bytes + at, WORD);
        const struct range *range =
            (uintptr_t)word > UINT32_MAX ? ranges_holding(&shared_allocations, word) : NULL;

        if (range)
            bound->pointers[bound->pointer_count++] = (struct inner_pointer){
                index, at, range->memory->root, (uint64_t)(word - range->start)};
    }
}

/*
 * Returns whether it is still to be looked for. Eight bytes without a type count as a pointer if
 * they can.
 */
static bool bind(struct bound_kernel *bound, size_t index)
{
    const struct parameter *parameter = &bound->kernel.signature->parameters[index];
    struct argument_value *value = &bound->kernel.values[index];

    if (value->size != WORD || parameter->role == ROLE_VALUE) {
        if (may_hold_pointers(value, parameter))
            find_inner_pointers(bound, index);
        return false;
    }

    const char *pointer = (const char *)load_unsigned(value->bytes, WORD);
    const struct range *range = ranges_holding(&shared_allocations, pointer);

    if (range)
        argument_set_memory(value, range->memory, (uint64_t)(pointer - range->start));
    else if (is_pointer(parameter))
        *value = pointer ? (struct argument_value){ARGUMENT_POINTER, WORD, .bytes = value->bytes}
                         : (struct argument_value){ARGUMENT_NULL};
    return !range && pointer;
}

bool bound_kernel_init(struct bound_kernel *bound, const struct layout *layout,
                       const struct given_arguments *given)
{
    const struct signature *signature = layout->signature;
    struct argument_value *values = signature->count <= INLINE_ARGUMENTS
                                        ? bound->inline_values
                                        : malloc(signature->count * sizeof *values);
    bool looks_further = false;

    if (!values)
        return false;
    bound->kernel = (struct kernel){signature, values, .build = layout->build};
    bound->layout = layout;
    bound->pointer_count = 0;
    for (size_t i = 0; i < signature->count; i++) {
        values[i].bytes = (void *)argument_bytes(given, layout, i);
        values[i].kind = values[i].bytes ? ARGUMENT_BYTES : ARGUMENT_UNSET;
        values[i].size = values[i].bytes ? layout->slots[i].size : 0;
    }
    session_lock();
    for (size_t i = 0; i < signature->count; i++)
        looks_further |= bind(bound, i);
    session_unlock();
    for (size_t i = 0; UNLIKELY(looks_further) && i < signature->count; i++)
        if (values[i].size == WORD && signature->parameters[i].role != ROLE_VALUE)
            allocation_look_further(&values[i], load_unsigned(values[i].bytes, WORD),
                                    is_pointer(&signature->parameters[i]));
    return true;
}

void bound_kernel_free(struct bound_kernel *bound)
{
    if (bound->kernel.values != bound->inline_values)
        free(bound->kernel.values);
    free(bound->kernel.reached.bytes);
}

/* Mappings that touch may be one buffer to the kernel. Needs the session lock. */
static void add_reached(struct kernel *kernel, const void *pointer, bool is_argument)
{
    struct argument_value *reached = &kernel->reached;
    const struct range *range = ranges_holding(&shared_allocations, pointer);

    if (!range)
        return;

    const struct range *end = shared_allocations.list + shared_allocations.count;

    for (const struct range *next = range;
         next == range || (next < end && next->memory->runs_on && next[-1].memory->runs_on &&
                           next->start == next[-1].start + next[-1].bytes);
         next++) {
        void *grown = next == range && is_argument
                          ? NULL
                          : realloc(reached->bytes, reached->size + sizeof pointer);

        if (grown) {
            memcpy((char *)grown + reached->size, &next->start, sizeof pointer);
            reached->bytes = grown;
            reached->size += sizeof pointer;
        }
    }
}

struct reach *bound_kernel_reach(struct bound_kernel *bound, const struct module *module)
{
    struct kernel *kernel = &bound->kernel;
    bool may_have_handle = false;

    session_lock();
    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct argument_value *value = &kernel->values[i];
        bool searched = may_hold_pointers(value, &kernel->signature->parameters[i]);

        may_have_handle |= searched;
        if (argument_live_memory(value))
            add_reached(kernel, value->memory->handle, true);
        for (size_t at = 0; searched && at + WORD <= value->size; at += WORD)
            add_reached(kernel, (const void *)load_unsigned((const char *)value->bytes + at, WORD),
                        false);
    }
    for (size_t i = 0; module && i < module->variable_count; i++)
        add_reached(kernel, (const void *)module->variables[i], false);
    session_unlock();

    struct reach *reach = reach_of(kernel);

    if (!reach)
        return NULL;
    /* Every wait has a time-out here, so sharing with the host is no reason to avoid one. */
    reach->shares_with_host = false;
    reach->unsupported = bound->layout->unsupported;
    reach->doubt = may_have_handle && textures_exist()
                       ? "it may use a texture or a surface, and those are not captured"
                       : NULL;
    for (size_t i = 0; i < reach->count; i++)
        if (reach->regions[i].memory.owner != module)
            reach->regions[i].memory.variable = NULL;
    return reach;
}

void bound_kernel_record(const struct bound_kernel *bound, const struct launch_shape *shape,
                         uint64_t time, struct launch_event *event)
{
    uint64_t global[3];
    size_t bytes = sizeof *global;

    for (size_t axis = 0; axis < 3; axis++) {
        global[axis] = shape->grid[axis] * shape->block[axis];
        bytes = global[axis] != 1 ? (axis + 1) * sizeof *global : bytes;
    }
    event->flags |= shape->cooperative ? COMMAND_COOPERATIVE : 0;
    event->shared_bytes = shape->shared_bytes;
    event->global = (struct span){global, bytes};
    event->local = (struct span){shape->block, bytes};
    event->cluster = (struct span){shape->cluster, shape->cluster[0] ? sizeof shape->cluster : 0};
    event->pointers =
        (struct span){bound->pointers, bound->pointer_count * sizeof *bound->pointers};
    kernel_record_launch(&bound->kernel, time, event);
}
