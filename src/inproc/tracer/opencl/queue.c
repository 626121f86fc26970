// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/queue.h"

#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/kept_events.h"
#include "inproc/tracer/opencl/user_event_epoch.h"

/* Relaxed: they guard no data. */
static size_t lanes;
static bool has_unprofiled;

bool queues_get_profiling(void)
{
    return !session_is_standby ||
           (session_own_settings.text[SETTING_DEVICE_TIMES] && session_own_settings.device_times);
}

bool queues_lack_profiling(void)
{
    return __atomic_load_n(&has_unprofiled, __ATOMIC_RELAXED);
}

/* Takes the session lock. If the settings have changed since the queue was last used, commands
 * may have been queued unseen, so this assumes the worst of them. */
static void lock_queue(struct queue *queue)
{
    session_lock();
    if (LIKELY(queue->changes == session_changes))
        return;
    queue->changes = session_changes;
    queue->epoch = max_u64(queue->epoch, epoch_of_unseen());
    queue->newest_command = 0;
    queue->orders_next = true;
    /* The settings of a later visit may have the same address. Relaxed: it guards no data. */
    __atomic_store_n(&queue->gathering.ends_with_gather, false, __ATOMIC_RELAXED);
}

static uint64_t read_locked(struct queue *queue, const uint64_t *number)
{
    lock_queue(queue);

    uint64_t value = *number;

    session_unlock();
    return value;
}

uint64_t queue_epoch(struct queue *queue)
{
    return read_locked(queue, &queue->epoch);
}

uint64_t queue_begin_call(struct queue *queue, uint64_t epoch)
{
    lock_queue(queue);
    queue->blocked_calls_begun += epoch != 0;
    epoch = queue->epoch = max_u64(queue->epoch, epoch);
    session_unlock();
    return epoch;
}

void queue_end_blocked_call(struct queue *queue)
{
    session_lock();
    queue->blocked_calls_ended++;
    session_unlock();
}

void queue_note_command(struct queue *queue, uint64_t command, bool is_barrier)
{
    lock_queue(queue);
    queue->newest_command = command;
    queue->orders_next |= is_barrier || !queue->out_of_order;
    session_unlock();
}

uint64_t queue_newest_command(struct queue *queue)
{
    return read_locked(queue, &queue->newest_command);
}

bool queue_orders_next(struct queue *queue)
{
    lock_queue(queue);

    bool orders = queue->orders_next;

    session_unlock();
    return orders;
}

struct queue_mark queue_mark(struct queue *queue)
{
    lock_queue(queue);

    struct queue_mark mark = {queue->blocked_calls_ended, queue->newest_command};

    session_unlock();
    return mark;
}

void queue_finished(struct queue *queue, struct queue_mark mark)
{
    session_lock();
    if (queue->blocked_calls_begun == mark.blocked_calls_ended)
        queue->epoch = 0;
    if (queue->newest_command == mark.newest_command)
        queue->orders_next = false;
    session_unlock();
}

bool queues_may_overlap(void)
{
    return __atomic_load_n(&lanes, __ATOMIC_RELAXED) > 1;
}

static struct queue *start_queue(struct call *call, cl_device_id device,
                                 cl_command_queue_properties wanted, bool forced)
{
    struct queue *queue = object_claim_state(call->created, sizeof *queue);

    if (queue) {
        queue->device = device_of(call->route, device);
        queue->quirks = queue->device ? queue->device->quirks : 0;
        queue->flushed_by_flyrec = queue->orders_next = false;
        queue->newest_command = 0;
        queue->out_of_order = wanted & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        queue->profiled = wanted & CL_QUEUE_PROFILING_ENABLE;
        queue->forced = forced;
        if (!forced && !queue->profiled)
            __atomic_store_n(&has_unprofiled, true, __ATOMIC_RELAXED);
        queue->properties_size = 0;
        queue->changes = session_changes;
        queue->epoch = 0;
        gathering_reset(&queue->gathering);
        queue->watches.in_order = !queue->out_of_order;
        __atomic_add_fetch(&lanes, queue->out_of_order ? 2 : 1, __ATOMIC_RELAXED);
    }
    return queue;
}

/* Every device must support profiling, so adding it never changes whether the call succeeds. */
void on_create_queue(struct call *call)
{
    struct clCreateCommandQueue_args *args = call->args;
    cl_command_queue_properties wanted = args->properties;
    bool forced = queues_get_profiling() && !(wanted & CL_QUEUE_PROFILING_ENABLE);

    args->properties |= forced ? CL_QUEUE_PROFILING_ENABLE : 0;
    call_forward(call);
    args->properties = wanted;
    start_queue(call, args->device, wanted, forced);
}

void on_create_queue_with_properties(struct call *call)
{
    struct clCreateCommandQueueWithProperties_args *args = call->args;
    const cl_queue_properties *given = args->properties;
    cl_queue_properties list[QUEUE_MAX_PROPERTIES + 2] = {0};
    cl_command_queue_properties wanted = 0;
    size_t count = 0, flags_at = SIZE_MAX;

    for (; given && given[count] && count + 2 < QUEUE_MAX_PROPERTIES; count += 2) {
        list[count] = given[count];
        list[count + 1] = given[count + 1];
        if (given[count] == CL_QUEUE_PROPERTIES) {
            wanted = given[count + 1];
            flags_at = count;
        }
    }

    bool whole = !given || !given[count];
    bool forced = queues_get_profiling() && whole &&
                  !(wanted & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));

    if (forced) {
        flags_at = min_u64(flags_at, count);
        list[flags_at] = CL_QUEUE_PROPERTIES;
        list[flags_at + 1] = wanted | CL_QUEUE_PROFILING_ENABLE;
        args->properties = list;
    }
    call_forward(call);
    args->properties = given;

    struct queue *queue = start_queue(call, args->device, wanted, forced);

    if (queue && given && forced) {
        queue->properties_size = (count + 1) * sizeof *given;
        memcpy(queue->properties, given, queue->properties_size);
    }
}

void on_set_queue_property(struct call *call)
{
    const struct clSetCommandQueueProperty_args *args = call->args;
    struct queue *queue = object_state(KIND_QUEUE, args->command_queue);

    call_forward(call);
    if (!queue || call->status != CL_SUCCESS)
        return;
    if (queue->forced && args->old_properties)
        *args->old_properties &= ~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
    if (args->properties & CL_QUEUE_PROFILING_ENABLE) {
        queue->profiled = args->enable;
        queue->forced = false;
    }
    if (args->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
        queue->out_of_order = args->enable;
        queue->watches.in_order = !args->enable;
    }
}

void on_queue_info(struct call *call)
{
    const struct clGetCommandQueueInfo_args *args = call->args;
    const struct queue *queue = object_state(KIND_QUEUE, args->command_queue);
    bool forced = queue && queue->forced;
    size_t size;

    if (forced && args->param_name == CL_QUEUE_PROPERTIES_ARRAY &&
        REAL(call->route, clGetCommandQueueInfo)(args->command_queue, args->param_name, 0, NULL,
                                                 &size) == CL_SUCCESS) {
        call_answer(call, (struct span){queue->properties, queue->properties_size});
        return;
    }
    on_reference_query(call);
    if (forced && args->param_name == CL_QUEUE_PROPERTIES && args->param_value &&
        call->status == CL_SUCCESS)
        *(uint8_t *)args->param_value &= (uint8_t)~CL_QUEUE_PROFILING_ENABLE;
}

/* flyrec's references to events raise their queue's and context's counts, so drop those first. */
void on_reference_query(struct call *call)
{
    /* All of these queries have the same parameters. */
    cl_uint name = ARGS(call, clGetContextInfo)->param_name;

    if (name == CL_CONTEXT_REFERENCE_COUNT || name == CL_QUEUE_REFERENCE_COUNT ||
        name == CL_MEM_REFERENCE_COUNT) {
        watch_catch_up();
        kept_events_release();
    }
    call_forward(call);
}
