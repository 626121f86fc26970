// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/allocations.h"

#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/releases.h"
#include "inproc/tracer/cuda/waiting.h"
#include "inproc/tracer/sites/sites.h"
#include "inproc/tracer/sources.h"

#include <stdio.h>
#include <stdlib.h>

#define FREED_REMEMBERED 256
#define ALIGNMENT 256 /* of every allocation on the device */

/* Under the session lock. */
static struct freed {
    struct range range;
    int64_t number;
    bool in_stream; /* freed asynchronously, so the driver may still know it */
} freed[FREED_REMEMBERED];
static size_t freed_count;

static void drop(struct range range)
{
    struct object *object = object_find(KIND_MEMORY, range.start);

    object_add_references(object, -1);
    POKE(object->borrowed, true);
}

/* Any known range that the new one overlaps was freed unseen, as happens to borrowed memory. */
static struct memory *add(CUdeviceptr address, uint64_t bytes, enum memory_kind kind,
                          const char *shape, const void *owner)
{
    struct range range = {.start = (const char *)address, .bytes = bytes}, old;

    while (ranges_remove_overlap(&shared_allocations, range.start, bytes, &old))
        drop(old);
    range.memory =
        bytes ? memory_start(object_create(KIND_MEMORY, range.start), (void *)address, kind) : NULL;
    if (!range.memory)
        return NULL;
    range.memory->bytes = bytes;
    range.memory->owner = owner;
    range.memory->in_host_memory = kind == MEMORY_PINNED || kind == MEMORY_MANAGED;
    snprintf(range.memory->shape, sizeof range.memory->shape, "%s", shape);
    if (session_inspects && kind != MEMORY_DEVICE)
        memory_assume_written(range.memory);
    ranges_add(&shared_allocations, range);
    return range.memory;
}

struct memory *allocation_borrow(CUdeviceptr address, uint64_t bytes, const char *shape,
                                 const void *owner)
{
    struct range known;

    if (ranges_find(&shared_allocations, (void *)address, &known) &&
        known.start == (void *)address && known.bytes == bytes &&
        known.memory->kind == MEMORY_BORROWED && known.memory->owner == owner)
        return known.memory;

    struct memory *memory = add(address, bytes, MEMORY_BORROWED, shape, owner);

    if (memory)
        memory_record_allocation(memory, 0);
    return memory;
}

void allocations_forget_those_of(const void *owner, const struct call *call)
{
    struct ranges all = ranges_copy(&shared_allocations);
    struct range removed;

    for (size_t i = all.count; i-- > 0;) {
        if (all.list[i].memory->owner != owner ||
            !ranges_remove(&shared_allocations, all.list[i].start, &removed))
            continue;

        struct release_event event = memory_release_event(removed.memory, 0);

        drop(removed);
        event.with_context = true;
        if (call->recorded && event.kind != MEMORY_BORROWED)
            memory_record_release(&event);
    }
    free(all.list);
}

static bool find_freed(uint64_t address, bool anywhere_inside, struct freed *found)
{
    bool is_found = false;

    session_lock();
    for (size_t age = 1; age <= min_u64(freed_count, FREED_REMEMBERED) && !is_found; age++) {
        *found = freed[(freed_count - age) % FREED_REMEMBERED];
        is_found =
            address - (uintptr_t)found->range.start < (anywhere_inside ? found->range.bytes : 1);
    }
    session_unlock();
    return is_found;
}

static bool ask_driver(CUdeviceptr address, CUdeviceptr *start, size_t *bytes)
{
    struct internal_calls calls = internal_calls_begin(NULL);
    bool known = cu.cuMemGetAddressRange(start, bytes, address) == CUDA_SUCCESS;

    internal_calls_end(&calls);
    return known;
}

/*
 * Whether an earlier argument points into `memory`. If so, a pointer to its end is taken for that,
 * and not for the start of a freed neighbour.
 */
static bool is_given_earlier(const struct kernel *kernel, const struct argument_value *value,
                             const struct memory *memory)
{
    while (value-- > kernel->values)
        if (argument_live_memory(value) == memory)
            return true;
    return false;
}

void allocation_resolve_unknown(const struct kernel *kernel, struct argument_value *value,
                                uint64_t address, bool is_pointer)
{
    struct memory *memory;
    struct freed old;
    struct range range;
    CUdeviceptr start;
    size_t bytes;

    if (!is_pointer && (address <= UINT32_MAX || address % ALIGNMENT))
        return;

    bool is_end = ranges_find(&shared_allocations, (void *)(address - 1), &range);
    bool was_freed = !(is_end && is_given_earlier(kernel, value, range.memory)) &&
                     find_freed(address, is_pointer, &old);

    if ((was_freed ? !old.in_stream : is_pointer) && ask_driver(address, &start, &bytes)) {
        if ((memory = allocation_borrow(start, bytes, "known to the driver", NULL))) {
            memory->in_host_memory = true; /* it might be, so assume so */
            argument_set_memory(value, memory, address - start);
        }
    } else if (was_freed) {
        *value = (struct argument_value){
            .kind = ARGUMENT_MEMORY, .memory = old.range.memory, .number = old.number};
    } else if (is_pointer && is_end) {
        argument_set_memory(value, range.memory, range.bytes);
    }
}

struct memory *allocation_note(const struct call *call, CUdeviceptr address, uint64_t bytes,
                               enum memory_kind kind, const char *shape, const void *owner)
{
    struct memory *memory = add(address, bytes, kind, shape, owner);

    if (memory && call->recorded)
        memory_record_allocation(memory, site_of(call->caller));
    return memory;
}

bool forward_allocation(struct call *call)
{
    bool succeeded = cuda_forward(call);

    while (call->status == CUDA_ERROR_OUT_OF_MEMORY && releases_recover_memory())
        succeeded = cuda_forward(call);
    if (!succeeded && call->recorded)
        memory_record_failed_allocation(call->caller);
    return succeeded;
}

/* Handles any function whose first parameters are those of cuMemAlloc. */
static void allocate(struct call *call, enum memory_kind kind, const char *shape, const void *owner)
{
    const struct cuMemAlloc_v2_args *args = call->args;

    if (forward_allocation(call) && args->dptr)
        allocation_note(call, *args->dptr, args->bytesize, kind, shape, owner);
}

void cuda_on_allocate(struct call *call)
{
    allocate(call, MEMORY_DEVICE, "", current_context());
}

void cuda_on_allocate_managed(struct call *call)
{
    allocate(call, MEMORY_MANAGED, "managed", current_context());
}

void cuda_on_allocate_pinned(struct call *call)
{
    allocate(call, MEMORY_PINNED, "pinned host memory", current_context());
}

static bool goes_into_graph(const struct call *call)
{
    struct cuda_stream *stream = call->state->queue ? stream_of(call, call_queue(call)) : NULL;

    return stream && stream_is_capturing(stream);
}

void cuda_on_allocate_in_stream(struct call *call)
{
    if (goes_into_graph(call))
        allocate(call, MEMORY_BORROWED, "of a graph", NULL);
    else
        allocate(call, MEMORY_DEVICE, "", NULL);
}

void cuda_on_allocate_pitched(struct call *call)
{
    const struct cuMemAllocPitch_v2_args *args = call->args;

    if (forward_allocation(call))
        allocation_note(call, *args->dptr, *args->pPitch * args->Height, MEMORY_DEVICE, "",
                        current_context());
}

void cuda_on_pin(struct call *call)
{
    const struct cuMemHostRegister_args *args = call->args;

    releases_complete(args->p, args->bytesize);

    struct memory *memory =
        forward_allocation(call)
            ? allocation_note(call, (uintptr_t)args->p, args->bytesize, MEMORY_PINNED,
                              "pinned host memory", current_context())
            : NULL;

    if (!memory)
        return;
    memory->is_registered = true;
    /* To read another device's registers may have effects. */
    memory->is_unsafe_to_read = args->Flags & CU_MEMHOSTREGISTER_IOMEMORY;
}

void cuda_on_import(struct call *call)
{
    CUdeviceptr *const *address = call->args, start;
    size_t bytes;
    struct memory *memory =
        cuda_forward(call) && ask_driver(**address, &start, &bytes)
            ? allocation_note(call, start, bytes, MEMORY_BORROWED, "imported", NULL)
            : NULL;

    /* The exporting process may free the memory, and knows nothing of flyrec's reads. */
    if (memory)
        memory->is_unsafe_to_read = true;
}

/* Another process may write the memory from now on. */
void cuda_on_share(struct call *call)
{
    struct range range;

    if (cuda_forward(call) && session_inspects &&
        ranges_find(&shared_allocations, (void *)ARGS(call, cuIpcGetMemHandle)->dptr, &range))
        memory_assume_written(range.memory);
}

/* Call before the driver frees the memory: after that, another thread may get the same address. */
static struct release_event begin_release(const struct call *call, struct range range)
{
    struct release_event event =
        memory_release_event(range.memory, call->recorded ? site_of(call->caller) : 0);

    object_add_references(object_find(KIND_MEMORY, range.start), -1);
    return event;
}

static void end_release(const struct call *call, struct range range,
                        const struct release_event *event)
{
    if (call->status != CUDA_SUCCESS) {
        object_add_references(object_find(KIND_MEMORY, range.start), 1);
        ranges_add(&shared_allocations, range);
        return;
    }
    session_lock();
    if (event->kind != MEMORY_BORROWED)
        freed[freed_count++ % FREED_REMEMBERED] =
            (struct freed){range, event->memory, call->state->queue != NULL};
    session_unlock();
    if (call->recorded)
        memory_record_release(event);
}

void allocation_release_mapping(const struct call *call, struct range mapping)
{
    struct release_event event = begin_release(call, mapping);

    event.bytes = mapping.bytes;
    end_release(call, mapping, &event);
}

/* No function that frees memory accepts one. */
static bool is_mapping(const void *address)
{
    struct range range;

    return ranges_find(&shared_allocations, address, &range) && range.memory->is_mapping;
}

void cuda_on_free(struct call *call)
{
    const void *address = *(void **)call->args;
    const struct object *object = object_find(KIND_MEMORY, address);
    struct range range;

    if (session_settings.hash && call->recorded && !call->state->queue)
        sources_check_before_wait(OBJECT_NONE);
    /* cuMemFree usually waits for the device and may hang, so record finished commands first. */
    struct context *context = address && call_is(call, CU_cuMemFree_v2) ? context_current() : NULL;

    if (context)
        wait_until_idle(context, WAIT_SHORT);
    if (goes_into_graph(call)) {
        cuda_forward(call);
    } else if (!is_mapping(address) && ranges_remove(&shared_allocations, address, &range)) {
        bool driver_waits = context && range.memory->owner;
        struct release_event event = begin_release(call, range);

        /* Except for pool memory, the driver waits for the device, and programs rely on that. */
        if (driver_waits)
            cuda_forward(call);
        else
            release_after_reads(call, range.start, range.bytes);
        end_release(call, range, &event);
    } else if (!cuda_forward(call) && object && object_is_stale(object) && call->recorded) {
        object_record_stale_use(KIND_MEMORY, object->number, call->caller);
    }

    if (!call->state->queue)
        watches_sweep_all();
}
