// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/gather.h"

#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/lookup.h"
#include "inproc/tracer/opencl/user_event_epoch.h"

#define MAX_BUFFERS 48
#define MAX_BYTES (1u << 20)    /* for more, reads cost little beside the copying */
#define READS_BEFORE_LOCATING 3 /* so that a buffer which is used once costs no further command */

/* Where a buffer lies. It is under the session lock, and is reused with the buffer's entry. */
struct home {
    int64_t number; /* of the buffer, plus one */
    unsigned reads;
    bool is_excluded;
    cl_context context;
    const char *address; /* NULL until it is known */
};

/* The arguments of the native kernels. The runtime copies them, and replaces each buffer. */
struct locate_arguments {
    struct home *home;
    int64_t number;
    cl_context context;
    const void *buffer;
};

struct gather_arguments {
    struct snapshot *snapshot;
    /* Only for the runtime to keep alive: PoCL 3 gives their addresses in another order. */
    cl_mem buffers[MAX_BUFFERS];
};

static struct table homes; /* by the address of the `struct memory` */
static bool is_forbidden, is_joining_forbidden;

/* Held for reading from the look at a home until its buffer has been given to the runtime. */
static pthread_rwlock_t excluding = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void gathering_reset(struct queue_gathers *gathering)
{
    gathering->is_examined = gathering->ends_with_gather = gathering->has_unchained = false;
}

/* Relaxed, for all three flags: the program orders the command that sets one before those it
 * affects. */
void gathering_note_command(struct queue_gathers *gathering, bool is_chained)
{
    if (is_chained)
        gathering->ends_with_gather = false;
    else
        __atomic_store_n(&gathering->has_unchained, true, __ATOMIC_RELAXED);
}

void gather_forbid_joining(void)
{
    __atomic_store_n(&is_joining_forbidden, true, __ATOMIC_RELAXED);
}

void gather_forbid(void)
{
    __atomic_store_n(&is_forbidden, true, __ATOMIC_RELAXED);
}

/* Clears what is left from an older buffer. Needs the session lock. */
static void assign_home(struct home *home, const struct memory *buffer)
{
    if (home->number != buffer->root + 1)
        *home = (struct home){.number = buffer->root + 1};
}

void gather_exclude(const struct memory *buffer)
{
    struct home *home = buffer ? table_claim(&homes, (uintptr_t)buffer, sizeof *home) : NULL;
    struct timespec deadline;

    if (!home) {
        if (buffer)
            gather_forbid();
        return;
    }
    session_lock();
    assign_home(home, buffer);
    home->is_excluded = true;
    session_unlock();
    /* Wait for threads that have not seen that. This one may be in a callback of its own gather. */
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_rwlock_timedwrlock(&excluding, &deadline) == 0)
        pthread_rwlock_unlock(&excluding);
}

/* Whether the queue's last command is sure to be a gather. One that was not seen may write. */
static bool is_joinable(const struct queue_gathers *gathering)
{
    return gathering->ends_with_gather && gathering->changes == session_changes &&
           !__atomic_load_n(&gathering->has_unchained, __ATOMIC_RELAXED) &&
           !__atomic_load_n(&is_joining_forbidden, __ATOMIC_RELAXED) &&
           !lookup_has_given_untraced() && !call_has_hidden_commands();
}

/*
 * The queue's context, or NULL if the queue cannot gather. The context must have one device, since
 * a runtime moves a buffer's contents between several.
 */
static cl_context context_for_gathers(const struct opencl_command *command)
{
    const struct route *route = command->call->route;
    const struct device *device = command->queue->device;
    clGetDeviceInfo_real *ask = REAL(route, clGetDeviceInfo);
    cl_device_exec_capabilities runs = 0;
    cl_uint address_bits = 0, devices = 0;
    cl_context context = NULL;

    if (!device || !device->is_cpu || !REAL(route, clEnqueueNativeKernel) ||
        ask(device->handle, CL_DEVICE_EXECUTION_CAPABILITIES, sizeof runs, &runs, NULL) ||
        ask(device->handle, CL_DEVICE_ADDRESS_BITS, sizeof address_bits, &address_bits, NULL) ||
        REAL(route, clGetCommandQueueInfo)(command->handle, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                           &context, NULL) ||
        REAL(route, clGetContextInfo)(context, CL_CONTEXT_NUM_DEVICES, sizeof devices, &devices,
                                      NULL))
        return NULL;
    return (runs & CL_EXEC_NATIVE_KERNEL) && address_bits == 8 * sizeof(void *) && devices == 1
               ? context
               : NULL;
}

static bool can_gather(const struct opencl_command *command)
{
    struct queue_gathers *gathering = &command->queue->gathering;

    if (!(command->queue->quirks & QUIRK_KEEPS_ADDRESSES) || !command->is_chained ||
        __atomic_load_n(&is_forbidden, __ATOMIC_RELAXED) || epoch_is_blocked(command->epoch))
        return false;
    if (!gathering->is_examined)
        gathering->context = context_for_gathers(command);
    gathering->is_examined = true;
    return gathering->context != NULL;
}

/* Whether it reads from a whole buffer of the runtime's own, which a command can keep alive. */
static bool is_plain(const struct readback *readback)
{
    const struct memory *memory = readback->memory;

    return readback->result == SNAPSHOT_TAKEN && memory->kind == MEMORY_BUFFER && memory->whole &&
           memory->whole->handle == memory->handle && !memory->is_block && !memory->is_view &&
           !memory->host_storage.data && readback->bytes && readback->bytes <= memory->bytes &&
           readback->offset <= memory->bytes - readback->bytes;
}

static void note_address(void *data)
{
    const struct locate_arguments *arguments = data;

    session_lock();
    if (arguments->home->number == arguments->number) {
        arguments->home->address = arguments->buffer;
        arguments->home->context = arguments->context;
    }
    session_unlock();
}

static void locate(const struct opencl_command *command, const struct memory *memory,
                   struct home *home)
{
    const struct route *route = command->call->route;
    cl_mem buffer = memory->handle;
    struct locate_arguments arguments = {
        .home = home, .number = memory->root + 1, .buffer = buffer};
    const void *place = &arguments.buffer;
    cl_event event;

    if (REAL(route, clGetMemObjectInfo)(buffer, CL_MEM_CONTEXT, sizeof(cl_context),
                                        &arguments.context, NULL) ||
        arguments.context != command->queue->gathering.context)
        return;
    if (REAL(route, clEnqueueNativeKernel)(command->handle, note_address, &arguments,
                                           sizeof arguments, 1, &buffer, &place, 0, NULL,
                                           &event) == CL_SUCCESS)
        command_release_event(command, event);
}

/*
 * Sets each readback's `source`. Returns false if the snapshot does not suit a gather, or if an
 * address is not known. It may then queue a native kernel to learn that address for later.
 */
static bool find_sources(const struct opencl_command *command, struct snapshot *snapshot)
{
    struct home *found[MAX_BUFFERS];
    uint64_t bytes = 0, to_locate = 0;
    bool has_all = true;

    if (!snapshot->count || snapshot->count > MAX_BUFFERS)
        return false;
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct readback *readback = &snapshot->readbacks[i];

        if (!is_plain(readback) || (bytes += readback->bytes) > MAX_BYTES ||
            !(found[i] = table_claim(&homes, (uintptr_t)readback->memory->whole, sizeof **found)))
            return false;
    }
    session_lock();
    for (size_t i = 0; i < snapshot->count; i++) {
        struct readback *readback = &snapshot->readbacks[i];
        struct home *home = found[i];

        assign_home(home, readback->memory);
        if (!home->is_excluded && home->address &&
            home->context == command->queue->gathering.context) {
            readback->source = home->address + readback->offset;
            continue;
        }
        has_all = false;
        if (!home->is_excluded && home->reads++ == READS_BEFORE_LOCATING)
            to_locate |= UINT64_C(1) << i;
    }
    session_unlock();
    for (size_t i = 0; to_locate && i < snapshot->count; i++)
        if (to_locate >> i & 1)
            locate(command, snapshot->readbacks[i].memory, found[i]);
    return has_all;
}

static bool allocate(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (!readback_allocate(&snapshot->readbacks[i]))
            return false;
    return true;
}

static void copy(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        struct readback *readback = &snapshot->readbacks[i];

        memcpy(readback->data, readback->source, readback->bytes);
    }
}

static void set_results(struct snapshot *snapshot, enum snapshot_result result)
{
    for (size_t i = 0; i < snapshot->count; i++)
        snapshot->readbacks[i].result = result;
}

/* Lets nothing more join the snapshot, and copies what has joined it if its gather is running. */
static void close_gather(struct snapshot *snapshot, bool is_running)
{
    struct queue_gathers *gathering = snapshot->gathering;

    pthread_mutex_lock(&gathering->lock);
    for (struct snapshot *joined = snapshot->next; is_running && joined; joined = joined->next) {
        copy(joined);
        set_results(joined, SNAPSHOT_TAKEN);
    }
    if (gathering->pending == snapshot) {
        gathering->pending = NULL;
        gathering->has_run = is_running;
    }
    snapshot->withdraw = NULL;
    pthread_mutex_unlock(&gathering->lock);
}

static void withdraw(struct snapshot *snapshot)
{
    close_gather(snapshot, false);
}

static void run_gather(void *data)
{
    struct snapshot *snapshot = *(struct snapshot **)data;

    copy(snapshot);
    if (snapshot->withdraw)
        close_gather(snapshot, true);
}

static enum gather_result join(struct queue_gathers *gathering, struct snapshot *snapshot)
{
    pthread_mutex_lock(&gathering->lock);

    enum gather_result result = gathering->pending   ? GATHER_JOINED
                                : gathering->has_run ? GATHER_COPIED
                                                     : GATHER_REFUSED;

    if (result == GATHER_JOINED) {
        struct snapshot *last = gathering->pending;

        while (last->next)
            last = last->next;
        last->next = snapshot;
        /* The command may run even if that gather fails, and must not then take these as read. */
        set_results(snapshot, SNAPSHOT_FAILED);
    }
    pthread_mutex_unlock(&gathering->lock);
    if (result == GATHER_COPIED)
        copy(snapshot);
    return result;
}

struct snapshot *gather_take_back(struct queue_gathers *gathering)
{
    struct snapshot *first = NULL;

    pthread_mutex_lock(&gathering->lock);
    if (gathering->pending) {
        first = gathering->pending->next;
        gathering->pending->next = NULL;
    }
    pthread_mutex_unlock(&gathering->lock);
    for (struct snapshot *each = first; each; each = each->next)
        set_results(each, SNAPSHOT_TAKEN);
    return first;
}

static void open_gather(struct queue_gathers *gathering, struct snapshot *snapshot)
{
    snapshot->gathering = gathering;
    snapshot->withdraw = withdraw;
    gathering->ends_with_gather = true;
    gathering->changes = session_changes;
    pthread_mutex_lock(&gathering->lock);
    gathering->pending = snapshot;
    gathering->has_run = false;
    pthread_mutex_unlock(&gathering->lock);
}

static cl_int enqueue(const struct gather_request *request, cl_event *event)
{
    const struct opencl_command *command = request->command;
    struct gather_arguments arguments;
    const void *places[MAX_BUFFERS];
    cl_uint count = 0;

    arguments.snapshot = request->snapshot;
    for (size_t i = 0; i < request->snapshot->count; i++) {
        cl_mem buffer = request->snapshot->readbacks[i].memory->handle;
        cl_uint same = 0;

        while (same < count && arguments.buffers[same] != buffer)
            same++;
        arguments.buffers[same] = buffer;
        places[same] = &arguments.buffers[same];
        count += same == count;
    }
    return REAL(command->call->route, clEnqueueNativeKernel)(
        command->handle, run_gather, &arguments,
        offsetof(struct gather_arguments, buffers) + count * sizeof(cl_mem), count,
        arguments.buffers, places, request->after.count, request->after.events, event);
}

static enum gather_result join_or_enqueue(const struct gather_request *request, cl_event *event)
{
    struct queue_gathers *gathering = &request->command->queue->gathering;
    struct snapshot *snapshot = request->snapshot;

    if (!find_sources(request->command, snapshot) || !allocate(snapshot))
        return GATHER_REFUSED;

    enum gather_result joined =
        request->may_join && is_joinable(gathering) ? join(gathering, snapshot) : GATHER_REFUSED;

    if (joined != GATHER_REFUSED)
        return joined;
    if (request->may_open)
        open_gather(gathering, snapshot);
    if (enqueue(request, event) == CL_SUCCESS)
        return GATHER_QUEUED;
    if (request->may_open)
        withdraw(snapshot);
    return GATHER_REFUSED;
}

enum gather_result gather(const struct gather_request *request, cl_event *event)
{
    if (!can_gather(request->command) || pthread_rwlock_tryrdlock(&excluding) != 0)
        return GATHER_REFUSED;

    enum gather_result result = join_or_enqueue(request, event);

    pthread_rwlock_unlock(&excluding);
    return result;
}
