// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/reach.h"

#include "inproc/tracer/objects/blocks.h"
#include "inproc/tracer/session.h"

#include <stdlib.h>

static void add_reached(struct reach *reach, const void *pointer, size_t index)
{
    struct range range;

    if (!ranges_find(&shared_allocations, pointer, &range)) {
        reach->reaches_host |= pointer != NULL;
        return;
    }
    for (size_t i = 0; i < reach->count; i++)
        if (reach->regions[i].memory.whole == range.memory)
            return;
    reach->regions[reach->count++] =
        (struct region){*range.memory, 0, (uint32_t)(reach->signature->count + index), true,
                        settings_element(&session_settings, reach->signature->name, INDIRECT_NAME,
                                         SIZE_MAX, element_named("", 0))};
}

static bool overlap_through_a_view(const struct region *a, const struct region *b)
{
    struct storage first = memory_storage(&a->memory), second = memory_storage(&b->memory);

    return (a->writable || b->writable) && a->memory.root != b->memory.root &&
           first.number == second.number && first.offset < second.offset + b->memory.bytes &&
           second.offset < first.offset + a->memory.bytes;
}

static bool has_overlapping_view(const struct reach *reach)
{
    for (const struct region *a = reach->regions, *end = a + reach->count; a < end; a++)
        for (const struct region *b = reach->regions; a->memory.whole->is_view && b < end; b++)
            if (overlap_through_a_view(a, b))
                return true;
    return false;
}

struct reach *reach_of(const struct kernel *kernel)
{
    const struct signature *signature = kernel->signature;
    size_t pointers = kernel->reached.size / sizeof(void *);
    struct reach *reach =
        malloc(sizeof *reach + (signature->count + pointers + 1) * sizeof(struct region));

    if (!reach)
        return NULL;
    *reach = (struct reach){signature, kernel->build, kernel->reaches_host,
                            kernel_shares_with_host(kernel), 0};
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        const struct memory *memory = argument_readable_memory(&kernel->values[i]);

        if (memory && memory->kind == MEMORY_BUFFER && kernel->values[i].offset)
            reach->unsupported = "an argument is a device address in the middle of a buffer";
        if (memory)
            reach->regions[reach->count++] = (struct region){
                *memory, kernel->values[i].offset, (uint32_t)i, parameter->role != ROLE_INPUT,
                memory->kind == MEMORY_IMAGE ? settings_element(&session_settings, signature->name,
                                                                parameter->name, i, memory->pixel)
                                             : element_in(memory, parameter->element)};
    }
    for (size_t i = 0; i < pointers; i++)
        add_reached(reach, ((const void *const *)kernel->reached.bytes)[i], i);
    if (has_overlapping_view(reach))
        reach->doubt = "it has one memory twice, as an image and its buffer or as a buffer and its "
                       "SVM, and a replay keeps those apart";
    return reach;
}

bool kernel_shares_with_host(const struct kernel *kernel)
{
    bool shares = kernel->reaches_host || kernel->reached.size;

    for (size_t i = 0; i < kernel->signature->count && !shares; i++) {
        const struct memory *memory = argument_live_memory(&kernel->values[i]);

        shares =
            memory ? memory->whole->in_host_memory : kernel->values[i].kind == ARGUMENT_POINTER;
    }
    return shares;
}

void kernel_assume_written(const struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct memory *memory = argument_readable_memory(&kernel->values[i]);

        if (memory && kernel->signature->parameters[i].role != ROLE_INPUT)
            memory_assume_written(memory);
    }
}

void reach_assume_written(const struct reach *reach)
{
    for (size_t i = 0; i < reach->count; i++)
        if (reach->regions[i].writable)
            memory_assume_written(&reach->regions[i].memory);
}
