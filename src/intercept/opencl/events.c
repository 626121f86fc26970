// SPDX-License-Identifier: MIT
#include "intercept/opencl/events.h"

#include "intercept/hazards.h"
#include "intercept/opencl/watch.h"

#include <stdlib.h>

#define GATE_FOR_GOOD UINT64_MAX

struct event {
    struct event_origin origin;
    bool is_unset_user_event;
};

/* Under the session lock. */
static size_t unset_user_events;
static uint64_t current_gate = 1;

bool gate_is_closed(uint64_t gate)
{
    if (!gate)
        return false;
    session_lock();

    bool closed = gate >= current_gate;

    session_unlock();
    return closed;
}

uint64_t gate_of_events(const cl_event *events, size_t count)
{
    uint64_t gate = 0;

    for (size_t i = 0; events && i < count; i++) {
        const struct event *event = object_live_state(KIND_EVENT, events[i]);

        gate = max_u64(gate, event ? event->origin.gate : GATE_FOR_GOOD);
    }
    return gate;
}

cl_command_queue event_queue(cl_event handle)
{
    const struct event *event = object_live_state(KIND_EVENT, handle);

    return event ? event->origin.queue : NULL;
}

void event_created(cl_event handle, const struct event_origin *origin)
{
    struct event *event = object_claim_state(
        object_create_numbered(KIND_EVENT, handle, (int64_t)origin->command), sizeof *event);

    if (event)
        *event = (struct event){*origin, false};
}

/* An event from a graphics API ends when the program says so, in a way that flyrec cannot see. */
void on_create_event(struct call *call)
{
    call_forward(call);
    if (!call->result)
        return;

    struct event_origin origin = {.command = recorder_next(COUNTER_COMMAND), .gate = GATE_FOR_GOOD};

    event_created((cl_event)call->result, &origin);
    if (call->recorded)
        object_record_creation(KIND_EVENT, (int64_t)origin.command, call->caller);
}

void on_create_user_event(struct call *call)
{
    on_create_event(call);

    struct event *event = object_state(KIND_EVENT, (cl_event)call->result);

    if (!event)
        return;
    session_lock();
    unset_user_events++;
    event->is_unset_user_event = true;
    event->origin.gate = current_gate;
    session_unlock();
}

void on_set_user_event(struct call *call)
{
    const struct clSetUserEventStatus_args *args = call->args;
    struct event *event = object_state(KIND_EVENT, args->event);
    bool was_unset = event && event->is_unset_user_event && args->execution_status <= CL_COMPLETE;

    /* Before the call: its callbacks may release the event. */
    if (was_unset) {
        event->is_unset_user_event = false;
        event->origin.gate = 0;
    }
    call_forward(call);
    if (was_unset) {
        session_lock();
        current_gate += --unset_user_events == 0;
        session_unlock();
    }
    /* Some runtimes call back for none of the commands that this has cancelled. */
    if (args->execution_status < 0)
        watch_catch_up();
}

/*
 * Gives up one of the program's references in flyrec's books, and the command's event with the
 * last.
 */
static void drop_reference(const struct route *route, struct object *object)
{
    struct event *event = object ? object->state : NULL;
    cl_event command = event ? event->origin.stands_for : NULL;

    if (object_add_references(object, -1) == 0 && command) {
        event->origin.stands_for = NULL;
        REAL(route, clReleaseEvent)(command);
    }
}

void on_release_event(struct call *call)
{
    drop_reference(call->route, call_subject(call));
    call_forward(call);
}

struct callback {
    event_callback_fn function;
    void *data;
    const struct route *route;
    struct object *object; /* counts as a reference, for the callback may still ask about it */
};

static void run_callback(cl_event event, cl_int status, void *data)
{
    struct callback callback = *(struct callback *)data;
    struct call_context outer = call_context;

    free(data);
    call_context = (struct call_context){.in_callback = true};
    callback.function(event, status, callback.data);
    if (session_inspects)
        hazard_end();
    call_own_begin(callback.route);
    drop_reference(callback.route, callback.object);
    call_context = outer;
}

void on_event_callback(struct call *call)
{
    struct clSetEventCallback_args *args = call->args;
    struct callback programs = {args->pfn_notify, args->user_data, call->route, call_subject(call)};
    struct callback *callback = args->pfn_notify ? malloc(sizeof *callback) : NULL;

    if (!callback) {
        call_forward(call);
        return;
    }
    *callback = programs;
    object_add_references(programs.object, 1);
    if (session_inspects)
        hazard_begin();
    args->pfn_notify = run_callback;
    args->user_data = callback;
    call_forward(call);
    args->pfn_notify = programs.function;
    args->user_data = programs.data;
    if (call->status != CL_SUCCESS) {
        if (session_inspects)
            hazard_end();
        object_add_references(programs.object, -1);
        free(callback);
    }
}

static cl_event command_behind(cl_event handle)
{
    const struct event *event = object_live_state(KIND_EVENT, handle);

    return event ? event->origin.stands_for : NULL;
}

/* Asks the same question of another event. Every query has the event as its first argument. */
static void forward_to(struct call *call, cl_event other)
{
    cl_event *event = call->args;
    cl_event programs = *event;

    *event = other ? other : programs;
    call_forward(call);
    *event = programs;
}

/* The command's own status, except that it counts as running until its copies have ended too. */
static void answer_status(struct call *call, cl_event command)
{
    const struct clGetEventInfo_args *args = call->args;
    cl_int of_copies = CL_COMPLETE, status;

    if (command)
        (void)REAL(call->route, clGetEventInfo)(args->event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                                sizeof of_copies, &of_copies, NULL);
    forward_to(call, command);
    if (call->status != CL_SUCCESS || !args->param_value)
        return;
    memcpy(&status, args->param_value, sizeof status);
    if (status == CL_COMPLETE && of_copies > CL_COMPLETE)
        status = CL_RUNNING;
    memcpy(args->param_value, &status, sizeof status);
    if (status <= CL_COMPLETE)
        watch_catch_up();
}

/*
 * Once the copy has ended, the runtime may hold its event in the command's place, as a buffer's
 * last.
 */
static cl_uint references_to_stand_in(const struct call *call)
{
    cl_event event = ARGS(call, clGetEventInfo)->event;
    cl_uint references = (cl_uint)object_add_references(call_subject(call), 0);

    if (!watch_holds(event))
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
    references -= references > 1 && watch_holds(command ? command : args->event);
    /* flyrec's one reference to the command's event stands for those to the program's. */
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
    const struct event *event =
        object_live_state(KIND_EVENT, ARGS(call, clGetEventProfilingInfo)->event);

    if (event && event->origin.hides_times)
        call_refuse(call, CL_PROFILING_INFO_NOT_AVAILABLE);
    else
        forward_to(call, event ? event->origin.stands_for : NULL);
}
