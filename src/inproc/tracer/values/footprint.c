// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/footprint.h"

#include "inproc/tracer/command.h"
#include "inproc/tracer/objects/blocks.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/values/recycling.h"

#include <stdlib.h>

#define INNER_POINTERS_MAX 32

static struct parameter typed_for(const struct memory *memory, const struct signature *signature,
                                  size_t index)
{
    struct parameter parameter = signature->parameters[index];

    if (memory->kind == MEMORY_IMAGE)
        parameter_give_element(&parameter, settings_element(&session_settings, signature->name,
                                                            parameter.name, index, memory->pixel));
    else if (memory->is_labelled && memory->pixel.scalar != SCALAR_UNKNOWN &&
             parameter.element.scalar <= SCALAR_U8)
        parameter_give_element(&parameter, memory->pixel);
    return parameter;
}

static struct parameter indirect_parameter(const struct signature *signature,
                                           const struct memory *memory)
{
    struct parameter parameter = {.role = ROLE_UNKNOWN, .type = "", .name = INDIRECT_NAME};

    parameter_give_element(&parameter,
                           settings_element(&session_settings, signature->name, INDIRECT_NAME,
                                            SIZE_MAX, element_in(memory, element_named("", 0))));
    return parameter;
}

/*
 * SYCL passes pointers inside structs, and tells the runtime only that the kernel may reach any
 * allocation. Returns how many words of the arguments point into one.
 */
static size_t find_inner_pointers(const struct kernel *kernel,
                                  const void *found[static INNER_POINTERS_MAX])
{
    size_t count = 0;
    struct range range;

    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct argument_value *value = &kernel->values[i];

        if (kernel->signature->parameters[i].element.scalar != SCALAR_UNKNOWN)
            continue;
        for (size_t at = 0; value->kind == ARGUMENT_BYTES && at + sizeof *found <= value->size &&
                            count < INNER_POINTERS_MAX;
             at += sizeof *found) {
            memcpy(&found[count], (const char *)value->bytes + at, sizeof *found);
            count += ranges_find(&shared_allocations, found[count], &range);
        }
    }
    return count;
}

void footprint_add_indirect(struct footprint *footprint, const struct memory *memory,
                            uint64_t start, size_t index)
{
    footprint->regions[footprint->count++] =
        (struct footprint_region){.memory = *memory,
                                  .start = start,
                                  .argument = (uint32_t)(footprint->signature->count + index),
                                  .writable = true,
                                  .parameter = indirect_parameter(footprint->signature, memory)};
}

/* A pointer that the program declares stands for its whole allocation, and not for a block. */
static void add_pointee(struct footprint *footprint, const void *pointer, bool is_declared,
                        size_t index)
{
    struct range range;

    if (!(is_declared ? ranges_find(&shared_allocations, pointer, &range)
                      : find_pointee(pointer, &range))) {
        footprint->reaches_host |= pointer != NULL;
        return;
    }
    for (size_t i = 0; i < footprint->count; i++)
        if (footprint->regions[i].memory.whole == range.memory ||
            footprint->regions[i].memory.object == range.memory->object)
            return;
    footprint_add_indirect(footprint, range.memory, 0, index);
}

static bool overlap_through_a_view(const struct footprint_region *a,
                                   const struct footprint_region *b)
{
    struct storage first = memory_storage(&a->memory), second = memory_storage(&b->memory);

    return (a->writable || b->writable) && a->memory.root != b->memory.root &&
           first.number == second.number && first.offset < second.offset + b->memory.bytes &&
           second.offset < first.offset + a->memory.bytes;
}

static bool has_overlapping_view(const struct footprint *footprint)
{
    for (const struct footprint_region *a = footprint->regions, *end = a + footprint->count;
         a < end; a++)
        for (const struct footprint_region *b = footprint->regions;
             a->memory.whole->is_view && b < end; b++)
            if (overlap_through_a_view(a, b))
                return true;
    return false;
}

static void note_integer(struct footprint *footprint, const struct parameter *parameter,
                         const struct argument_value *value)
{
    enum scalar_type scalar = parameter->element.scalar;

    if (value->kind == ARGUMENT_BYTES && scalar != SCALAR_UNKNOWN && !scalar_is_real(scalar) &&
        value->size == scalar_size(scalar) && footprint->integer_count < FOOTPRINT_INTEGERS)
        footprint->integers[footprint->integer_count++] = load_signed(value->bytes, value->size);
}

struct footprint *footprint_of_arguments(const struct kernel *kernel, size_t room)
{
    const struct signature *signature = kernel->signature;
    size_t size =
        sizeof(struct footprint) + (signature->count + room) * sizeof(struct footprint_region);
    struct footprint *footprint = recycled_malloc(size);

    if (!footprint)
        return NULL;
    *footprint = (struct footprint){.size = size,
                                    .signature = signature,
                                    .build = kernel->build,
                                    .reaches_host = kernel->reaches_host};
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        const struct memory *memory = argument_readable_memory(&kernel->values[i]);

        note_integer(footprint, parameter, &kernel->values[i]);
        if (memory && memory->kind == MEMORY_BUFFER && kernel->values[i].offset)
            footprint->unsupported = "an argument is a device address in the middle of a buffer";
        if (!memory)
            continue;

        struct footprint_region *region = &footprint->regions[footprint->count++];

        /* An initialiser would copy the large `memory` twice, and clear its place in between. */
        region->memory = *memory;
        clear_quickly(&region->start, sizeof *region - offsetof(struct footprint_region, start));
        region->start = kernel->values[i].offset;
        region->argument = (uint32_t)i;
        region->writable = parameter->role != ROLE_INPUT || parameter_may_write(parameter);
        region->parameter = typed_for(memory, signature, i);
    }
    return footprint;
}

void footprint_free(struct footprint *footprint)
{
    if (footprint)
        recycled_free(footprint, footprint->size);
}

struct footprint *footprint_of(const struct kernel *kernel)
{
    size_t pointers = kernel->indirect_pointers.size / sizeof(void *);
    const void *inner[INNER_POINTERS_MAX];
    size_t inner_count = session_settings.nan ? find_inner_pointers(kernel, inner) : 0;
    struct footprint *footprint = footprint_of_arguments(kernel, pointers + inner_count);

    if (!footprint)
        return NULL;
    footprint->shares_with_host = inner_count || kernel_shares_with_host(kernel);
    for (size_t i = 0; i < pointers; i++)
        add_pointee(footprint, ((const void *const *)kernel->indirect_pointers.bytes)[i], true, i);
    for (size_t i = 0; i < inner_count; i++)
        add_pointee(footprint, inner[i], false, pointers + i);
    if (has_overlapping_view(footprint))
        footprint->doubt =
            "it has one memory twice, as an image and its buffer or as a buffer and its "
            "SVM, and a replay keeps those apart";
    return footprint;
}

bool footprint_has_margin(const struct footprint *footprint, const struct footprint_region *region)
{
    uint64_t own = region->memory.root_offset + region->start;

    if (!region->start || !parameter_may_write(&region->parameter))
        return false;
    for (const struct footprint_region *other = footprint->regions;
         other < footprint->regions + footprint->count; other++)
        if (other->memory.whole == region->memory.whole && parameter_may_write(&other->parameter) &&
            other->memory.root_offset + other->start < own &&
            (!region->memory.is_block || other->memory.object == region->memory.object))
            return false;
    return true;
}

void allocation_note_queue(struct memory *whole, int64_t queue, bool is_out_of_order)
{
    session_lock();
    if (!whole->first_queue)
        whole->first_queue = queue + 1;
    /* Relaxed, like the load in inspection.c: it guards no data. */
    if (is_out_of_order || whole->first_queue != queue + 1)
        __atomic_store_n(&whole->has_several_queues, true, __ATOMIC_RELAXED);
    session_unlock();
}

bool kernel_shares_with_host(const struct kernel *kernel)
{
    bool shares = kernel->reaches_host || kernel->indirect_pointers.size;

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

void footprint_assume_written(const struct footprint *footprint)
{
    for (size_t i = 0; i < footprint->count; i++)
        if (footprint->regions[i].writable)
            memory_assume_written(&footprint->regions[i].memory);
}
