// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/mappings.h"

#include "inproc/tracer/cuda/allocations.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/releases.h"

#include <stdlib.h>

/*
 * The physical allocations from cuMemCreate, by handle. Any other handle is imported or a multicast
 * object, which no copy may read. The driver may reuse a released handle for such an object.
 */
struct physical {
    unsigned references; /* both members are under the session lock */
    bool on_host;
};

static struct table physicals;

/* Each mapping by itself, with `writable` set once the program has given access to it. */
static struct ranges pieces;

/* The reservations that were not asked for as the continuation of another. They have no `memory`.
 */
static struct ranges reservations;

/* Held while runs are changed. It is taken before the session lock, and never across a call. */
static pthread_mutex_t regrouping = PTHREAD_MUTEX_INITIALIZER;

static void hold_physical(CUmemGenericAllocationHandle handle, bool on_host)
{
    struct physical *physical = table_claim(&physicals, handle, sizeof *physical);

    session_lock();
    if (physical)
        *physical = (struct physical){.references = physical->references + 1, .on_host = on_host};
    session_unlock();
}

static struct physical physical_of(CUmemGenericAllocationHandle handle)
{
    const struct physical *known = table_find(&physicals, handle);

    session_lock();

    struct physical physical = known ? *known : (struct physical){0};

    session_unlock();
    return physical;
}

void cuda_on_create_physical(struct call *call)
{
    const struct cuMemCreate_args *args = call->args;

    if (forward_allocation(call))
        hold_physical(*args->handle, args->prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE);
}

void cuda_on_retain_physical(struct call *call)
{
    const struct cuMemRetainAllocationHandle_args *args = call->args;
    struct range range;

    if (cuda_forward(call) && ranges_find(&shared_allocations, args->addr, &range) &&
        range.memory->is_mapping && !range.memory->is_unsafe_to_read)
        hold_physical(*args->handle, range.memory->in_host_memory);
}

/* Count before the call: after it, another thread may be given the same handle. */
void cuda_on_release_physical(struct call *call)
{
    struct physical *physical = table_find(&physicals, ARGS(call, cuMemRelease)->handle);

    session_lock();
    if (physical && physical->references)
        physical->references--;
    session_unlock();
    cuda_forward(call);
}

static bool continues(const struct range *earlier, const struct range *piece)
{
    struct range reservation;

    return earlier->start + earlier->bytes == piece->start &&
           earlier->writable == piece->writable &&
           earlier->memory->in_host_memory == piece->memory->in_host_memory &&
           earlier->memory->is_unsafe_to_read == piece->memory->is_unsafe_to_read &&
           !(ranges_find(&reservations, piece->start, &reservation) &&
             reservation.start == piece->start);
}

static void list_run(const struct range *first, uint64_t bytes)
{
    first->memory->bytes = bytes;
    if (!ranges_resize(&shared_allocations, first->start, bytes))
        ranges_add(&shared_allocations,
                   (struct range){.start = first->start, .bytes = bytes, .memory = first->memory});
    /* The same physical memory may be written through another mapping. */
    if (session_inspects)
        memory_assume_written(first->memory);
}

/*
 * Finds the runs again, after a change to the mappings from `start` to `end`. It goes backwards,
 * so that another thread finds each address in some run at all times. Needs `regrouping`.
 */
static void regroup(const char *start, const char *end)
{
    struct ranges all = ranges_copy(&pieces);
    struct range removed;

    for (size_t after = all.count, first; after; after = first) {
        const char *run_end = all.list[after - 1].start + all.list[after - 1].bytes;

        if (run_end < start)
            break;
        for (first = after - 1; first && continues(&all.list[first - 1], &all.list[first]);)
            first--;
        if (all.list[first].start > end)
            continue;
        list_run(&all.list[first], (uint64_t)(run_end - all.list[first].start));
        for (size_t i = first + 1; i < after; i++)
            if (start <= all.list[i].start && all.list[i].start <= end)
                ranges_remove(&shared_allocations, all.list[i].start, &removed);
    }
    free(all.list);
}

void cuda_on_reserve_addresses(struct call *call)
{
    const struct cuMemAddressReserve_args *args = call->args;

    if (cuda_forward(call) && *args->ptr != args->addr)
        ranges_add(&reservations,
                   (struct range){.start = (const char *)*args->ptr, .bytes = args->size});
}

/* The driver refuses this call while an unmap is still deferred, so it is deferred too. */
void cuda_on_free_addresses(struct call *call)
{
    const struct cuMemAddressFree_args *args = call->args;
    struct range reservation;
    bool was_listed = ranges_remove(&reservations, (const void *)args->ptr, &reservation);

    release_after_reads(call, (const void *)args->ptr, args->size);
    if (was_listed && call->status != CUDA_SUCCESS)
        ranges_add(&reservations, reservation);
}

void cuda_on_map(struct call *call)
{
    const struct cuMemMap_args *args = call->args;
    struct physical physical = physical_of(args->handle);
    const char *start = (const char *)args->ptr;

    releases_complete(start, args->size);

    struct memory *memory =
        forward_allocation(call)
            ? allocation_note(call, args->ptr, args->size, MEMORY_DEVICE, "mapped", NULL)
            : NULL;

    if (!memory)
        return;
    memory->is_mapping = true;
    memory->in_host_memory = physical.on_host;
    memory->is_unsafe_to_read = !physical.references;
    pthread_mutex_lock(&regrouping);
    ranges_add(&pieces, (struct range){.start = start, .bytes = args->size, .memory = memory});
    regroup(start, start + args->size);
    pthread_mutex_unlock(&regrouping);
}

/* The range stays reserved, so nobody else can be given it meanwhile. */
void cuda_on_unmap(struct call *call)
{
    const struct cuMemUnmap_args *args = call->args;
    const char *start = (const char *)args->ptr;
    struct range piece, run;

    release_after_reads(call, start, args->size);
    for (bool is_found = call->status == CUDA_SUCCESS; is_found;) {
        pthread_mutex_lock(&regrouping);
        is_found = ranges_remove_overlap(&pieces, start, args->size, &piece);
        if (is_found) {
            regroup(piece.start, piece.start + piece.bytes);
            ranges_remove(&shared_allocations, piece.start, &run);
        }
        pthread_mutex_unlock(&regrouping);
        if (is_found)
            allocation_release_mapping(call, piece);
    }
}

void cuda_on_set_access(struct call *call)
{
    const struct cuMemSetAccess_args *args = call->args;
    const char *start = (const char *)args->ptr;
    bool withdraws = false;

    for (size_t i = 0; args->desc && i < args->count; i++)
        withdraws |= args->desc[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE;
    if (withdraws)
        reads_await(start, args->size);
    if (!cuda_forward(call))
        return;
    pthread_mutex_lock(&regrouping);
    session_lock();
    for (size_t i = 0; i < pieces.count; i++)
        if ((uintptr_t)pieces.list[i].start - args->ptr < args->size)
            pieces.list[i].writable = !withdraws;
    session_unlock();
    regroup(start, start + args->size);
    pthread_mutex_unlock(&regrouping);
}

/* A mapping has no access until cuMemSetAccess gives it, and then only for the devices named. */
bool mappings_are_accessible(const struct context *context, CUdeviceptr start, uint64_t bytes)
{
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = context->ordinal};
    unsigned long long access;
    struct range piece;

    for (CUdeviceptr at = start; at < start + bytes; at = (uintptr_t)piece.start + piece.bytes)
        if (!ranges_find(&pieces, (const void *)at, &piece) ||
            (cu.cuMemGetAccess(&access, &device, (uintptr_t)piece.start) == CUDA_SUCCESS &&
             access == CU_MEM_ACCESS_FLAGS_PROT_NONE))
            return false;
    return true;
}
