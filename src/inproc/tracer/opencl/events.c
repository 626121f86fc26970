// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/events.h"

#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/opencl/worker.h"
#include "inproc/tracer/sources.h"
#include "inproc/tracer/triggers/in_flight.h"
#include "inproc/tracer/visit.h"

#include <stdlib.h>

struct proxy {
    cl_event event; /* with a reference */
    struct proxy *next;
};

struct opencl_event {
    struct event_origin origin;
    /* Under the session lock: */
    bool is_unset_user_event;
    struct proxy *proxies;
};

static uint64_t epoch_of_unknown(void)
{
    if (!session_is_standby)
        return EPOCH_FOREVER;
    session_lock();

    uint64_t epoch = epoch_of_unseen();

    session_unlock();
    return epoch;
}

static void doubt(struct object *object)
{
    struct opencl_event *event = object->state;

    if (object_is_released(object) && session_is_standby)
        object_disown(object);
    else if (event && !event->origin.is_user_event)
        event->origin.epoch = max_u64(event->origin.epoch, epoch_of_unseen());
}

void events_prepare_for_visit(void)
{
    objects_for_each(KIND_EVENT, doubt);
}

uint64_t epoch_of_events(const cl_event *events, size_t count)
{
    uint64_t epoch = 0;

    for (size_t i = 0; events && i < count; i++) {
        const struct opencl_event *event = object_live_state(KIND_EVENT, events[i]);

        epoch = max_u64(epoch, event ? event->origin.epoch : epoch_of_unknown());
    }
    return epoch;
}

const struct event_origin *event_origin(cl_event handle)
{
    const struct opencl_event *event = object_live_state(KIND_EVENT, handle);

    return event ? &event->origin : NULL;
}

void event_catch_up(cl_event handle)
{
    const struct event_origin *origin = event_origin(handle);
    struct queue *queue = origin ? object_state(KIND_QUEUE, origin->queue) : NULL;

    watch_catch_up_with(queue ? &queue->watches : NULL, origin ? origin->command : 0);
}

void event_created(cl_event handle, const struct event_origin *origin)
{
    struct opencl_event *event = object_claim_state(
        object_create_numbered(KIND_EVENT, handle, (int64_t)origin->command), sizeof *event);

    if (event)
        *event = (struct opencl_event){.origin = *origin};
}

/* An event from a graphics API ends when the program says so, in a way that flyrec cannot see. */
void on_create_event(struct call *call)
{
    call_forward(call);
    if (!call->result)
        return;

    struct event_origin origin = {.command = recorder_next(COUNTER_COMMAND),
                                  .epoch = EPOCH_FOREVER};

    event_created((cl_event)call->result, &origin);
    if (call->recorded)
        object_record_creation(KIND_EVENT, (int64_t)origin.command, call->caller);
    if (session_scoreboard)
        in_flight_add_host_event(origin.command);
}

void on_create_user_event(struct call *call)
{
    on_create_event(call);

    struct opencl_event *event = object_state(KIND_EVENT, (cl_event)call->result);

    if (!event)
        return;
    event->is_unset_user_event = true;
    event->origin.is_user_event = true;
    event->origin.epoch = epoch_user_event_created();
}

static void set_proxy(const struct route *route, struct proxy *proxy, cl_int status)
{
    REAL(route, clSetUserEventStatus)(proxy->event, status);
    REAL(route, clReleaseEvent)(proxy->event);
    free(proxy);
}

cl_event proxy_start(const struct route *route, cl_event user_event)
{
    struct opencl_event *event = object_live_state(KIND_EVENT, user_event);
    struct proxy *proxy = event ? malloc(sizeof *proxy) : NULL;
    cl_context context;
    cl_event handle = NULL;

    if (proxy && REAL(route, clGetEventInfo)(user_event, CL_EVENT_CONTEXT, sizeof(cl_context),
                                             &context, NULL) == CL_SUCCESS)
        handle = REAL(route, clCreateUserEvent)(context, NULL);
    if (!handle) {
        free(proxy);
        return NULL;
    }
    REAL(route, clRetainEvent)(handle);
    session_lock();

    bool is_unset = event->is_unset_user_event;

    *proxy = (struct proxy){.event = handle, .next = event->proxies};
    if (is_unset)
        event->proxies = proxy;
    session_unlock();
    if (is_unset)
        return handle;
    /* Another thread is already setting the user event, so it is safe to wait for directly. */
    set_proxy(route, proxy, CL_COMPLETE);
    REAL(route, clReleaseEvent)(handle);
    return user_event;
}

void proxy_end(const struct route *route, cl_event user_event, cl_event handle, bool refused)
{
    struct opencl_event *event = refused ? object_state(KIND_EVENT, user_event) : NULL;
    struct proxy *proxy = NULL;

    session_lock();
    for (struct proxy **link = event ? &event->proxies : &proxy; *link; link = &(*link)->next) {
        if ((*link)->event == handle) {
            proxy = *link;
            *link = proxy->next;
            break;
        }
    }
    session_unlock();
    if (proxy)
        set_proxy(route, proxy, CL_COMPLETE);
    REAL(route, clReleaseEvent)(handle);
}

void on_set_user_event(struct call *call)
{
    const struct clSetUserEventStatus_args *args = call->args;
    struct opencl_event *event = object_state(KIND_EVENT, args->event);
    struct proxy *proxies = NULL;

    /* Update the state before the real call, whose callbacks may release the event. */
    session_lock();

    bool was_unset = event && event->is_unset_user_event && args->execution_status <= CL_COMPLETE;

    if (was_unset) {
        event->is_unset_user_event = false;
        event->origin.epoch = 0;
        proxies = event->proxies;
        event->proxies = NULL;
    }
    session_unlock();
    if (was_unset && session_scoreboard)
        in_flight_remove(event->origin.command);
    /* The callbacks of commands that wait for the proxies may release the event too. */
    if (proxies)
        REAL(call->route, clRetainEvent)(args->event);

    /* PoCL 3 shows a command as cancelled before it has finished with its event. */
    bool paused = args->execution_status < 0 && watch_pause();

    for (struct proxy *proxy = proxies, *next; proxy; proxy = next) {
        next = proxy->next;
        set_proxy(call->route, proxy, args->execution_status);
    }
    call_forward(call);
    watch_resume(paused);
    if (proxies)
        REAL(call->route, clReleaseEvent)(args->event);
    if (was_unset)
        epoch_user_event_set();
    /* Some runtimes call back for none of the commands that this has cancelled. */
    if (args->execution_status < 0)
        watch_catch_up();
}

/* Counts a release by the program. The last one also releases `command_event`. */
static void drop_reference(const struct route *route, struct object *object)
{
    struct opencl_event *event = object ? object->state : NULL;
    cl_event command = event ? event->origin.command_event : NULL;

    if (object_add_references(object, -1) != 0)
        return;
    if (session_scoreboard && event)
        in_flight_abandon_host_event(event->origin.command);
    if (command) {
        event->origin.command_event = NULL;
        REAL(route, clReleaseEvent)(command);
    }
}

void on_release_event(struct call *call)
{
    drop_reference(call->route, call_subject(call));
    call_forward(call);
}

static cl_event command_behind(cl_event handle)
{
    const struct event_origin *origin = event_origin(handle);

    return origin ? origin->command_event : NULL;
}

/* Forwards the query for `other`, if set. Every query has the event as its first argument. */
static void forward_to(struct call *call, cl_event other)
{
    cl_event *event = call->args;
    cl_event programs = *event;

    *event = other ? other : programs;
    call_forward(call);
    *event = programs;
}

struct user_callback {
    struct worker_task clean_up;
    event_callback_fn function;
    void *data;
    const struct route *route;
    struct object *object; /* held, since the callback may still query the event */
    cl_event stand_in;     /* the program's event, retained, if the callback is on the real one */
    uint64_t epoch;
    uint64_t reported; /* the command whose end the callback reports, if that is recorded; or 0 */
    bool on_worker;
    bool is_counted; /* as a hidden dependency */
};

static void clean_up(struct worker_task *task)
{
    struct user_callback *callback = (struct user_callback *)task;
    struct call_context outer = call_own_begin(callback->route);

    drop_reference(callback->route, callback->object);
    if (callback->stand_in)
        REAL(callback->route, clReleaseEvent)(callback->stand_in);
    free(callback);
    call_context = outer;
}

static void record_callback(const struct user_callback *callback, bool is_running)
{
    if (callback->reported)
        record_event(
            &callback_schema, clock_now(),
            &(struct callback_event){.command = callback->reported, .is_running = is_running});
}

static void run_callback(cl_event event, cl_int status, void *data)
{
    struct user_callback *callback = data;
    struct call_context outer = call_context;

    call_context = (struct call_context){.in_callback = true};
    record_callback(callback, true);
    callback->function(callback->stand_in ? callback->stand_in : event, status, callback->data);
    if (callback->is_counted)
        epoch_dependency_end(callback->epoch);
    if (callback->on_worker)
        worker_add(&callback->clean_up);
    else
        clean_up(&callback->clean_up);
    call_context = outer;
}

void on_event_callback(struct call *call)
{
    struct clSetEventCallback_args *args = call->args, given = *args;
    struct user_callback *callback = args->pfn_notify ? malloc(sizeof *callback) : NULL;
    const struct event_origin *known = event_origin(args->event);
    struct event_origin origin =
        known ? *known : (struct event_origin){.epoch = epoch_of_unknown()};
    struct queue *queue = session_reads_back ? object_live_state(KIND_QUEUE, origin.queue) : NULL;

    if (!callback) {
        call_forward(call);
        return;
    }
    *callback = (struct user_callback){.clean_up.run = clean_up,
                                       .function = given.pfn_notify,
                                       .data = given.user_data,
                                       .route = call->route,
                                       .object = known ? call_subject(call) : NULL,
                                       .epoch = origin.epoch,
                                       .is_counted = session_reads_back || visits_are_allowed(),
                                       .on_worker = origin.command_event &&
                                                    !(origin.quirks & QUIRK_CALLS_IN_CALLBACKS) &&
                                                    worker_start()};
    if (call->recorded && given.command_exec_callback_type == CL_COMPLETE)
        callback->reported = origin.command;
    record_callback(callback, false);
    /* A program may wait to hear that a kernel runs before it lets that kernel end. */
    if (origin.command_event && given.command_exec_callback_type != CL_COMPLETE) {
        REAL(call->route, clRetainEvent)(given.event);
        callback->stand_in = given.event;
        args->event = origin.command_event;
    }
    object_add_references(callback->object, 1);
    if (callback->is_counted)
        epoch_dependency_begin(origin.epoch);
    /* flyrec may wait for the callback to have run. */
    if (queue)
        own_flush(call->route, origin.queue, queue);
    /* Oclgrind never calls back for a finished command, and flyrec's wait may have run this one. */
    if ((session_reads_back || session_settings.sync) && (origin.quirks & QUIRK_RUNS_IN_CALLER) &&
        given.command_exec_callback_type >= CL_COMPLETE &&
        given.command_exec_callback_type <= CL_SUBMITTED &&
        own_has_ended(call->route, origin.quirks, given.event)) {
        *args = given;
        call_refuse(call, CL_SUCCESS);
        run_callback(given.event, CL_COMPLETE, callback);
        return;
    }
    args->pfn_notify = run_callback;
    args->user_data = callback;
    call_forward(call);
    *args = given;
    if (call->status != CL_SUCCESS) {
        if (callback->is_counted)
            epoch_dependency_end(origin.epoch);
        clean_up(&callback->clean_up);
    }
}

/* The command's own status, except that it counts as running until its copies have ended too. */
static void answer_status(struct call *call, cl_event command)
{
    const struct clGetEventInfo_args *args = call->args;
    cl_int of_copies = command ? event_status(call->route, args->event, CL_COMPLETE) : CL_COMPLETE;
    cl_int status;

    if (session_settings.hash && call->recorded)
        sources_check_before_wait(OBJECT_NONE);
    forward_to(call, command);
    if (call->status != CL_SUCCESS || !args->param_value)
        return;
    memcpy(&status, args->param_value, sizeof status);
    if (status == CL_COMPLETE && of_copies > CL_COMPLETE)
        status = CL_RUNNING;
    memcpy(args->param_value, &status, sizeof status);
    if (status <= CL_COMPLETE)
        event_catch_up(args->event);
}

/* References to a read's event. The runtime may hold one, as the last event to use a buffer. */
static cl_uint references_to_stand_in(const struct call *call)
{
    cl_event event = ARGS(call, clGetEventInfo)->event;
    cl_uint references = (cl_uint)object_add_references(call_subject(call), 0);

    if (!watch_references(event))
        (void)REAL(call->route, clGetEventInfo)(event, CL_EVENT_REFERENCE_COUNT, sizeof references,
                                                &references, NULL);
    return references;
}

static void answer_references(struct call *call, cl_event command)
{
    const struct clGetEventInfo_args *args = call->args;
    cl_uint references;

    watch_catch_up();
    forward_to(call, command);
    if (call->status != CL_SUCCESS || !args->param_value)
        return;
    memcpy(&references, args->param_value, sizeof references);
    references -= (cl_uint)min_u64(watch_references(command ? command : args->event),
                                   max_u64(references, 1) - 1);
    /* Replace flyrec's one reference to the real event by those to the program's event. */
    if (command)
        references += references_to_stand_in(call) - 1;
    memcpy(args->param_value, &references, sizeof references);
}

void on_event_info(struct call *call)
{
    const struct clGetEventInfo_args *args = call->args;

    if (args->param_name == CL_EVENT_COMMAND_EXECUTION_STATUS)
        answer_status(call, command_behind(args->event));
    else if (args->param_name == CL_EVENT_REFERENCE_COUNT)
        answer_references(call, command_behind(args->event));
    else
        forward_to(call, command_behind(args->event));
}

void on_profiling_info(struct call *call)
{
    const struct opencl_event *event =
        object_live_state(KIND_EVENT, ARGS(call, clGetEventProfilingInfo)->event);

    if (event && event->origin.hides_times)
        call_refuse(call, CL_PROFILING_INFO_NOT_AVAILABLE);
    else
        forward_to(call, event ? event->origin.command_event : NULL);
}
