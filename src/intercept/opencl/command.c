// SPDX-License-Identifier: MIT
#include "intercept/opencl/command.h"

#include "intercept/hazards.h"
#include "intercept/opencl/copies.h"
#include "intercept/opencl/events.h"
#include "intercept/opencl/streaming.h"
#include "intercept/points.h"
#include "intercept/sites.h"

#include <stdlib.h>

static cl_uint *wait_count_of(const struct call *call)
{
    return (void *)((char *)call->args + call->state->first_of[IN_WAITS]->count_offset);
}

static struct wait_list wait_list_of(const struct call *call)
{
    const cl_event **events = call_argument(call, IN_WAITS);

    return events ? (struct wait_list){*wait_count_of(call), *events} : (struct wait_list){0, NULL};
}

static void set_wait_list(struct call *call, struct wait_list list)
{
    *wait_count_of(call) = list.count;
    *(const cl_event **)call_argument(call, IN_WAITS) = list.events;
}

static void number_waits(struct command *command, struct wait_list list)
{
    int64_t *numbers = command->inline_waits;
    size_t count = list.events ? list.count : 0;

    if (count > COMMAND_INLINE_WAITS)
        numbers = malloc(count * sizeof *numbers);
    if (!numbers) {
        numbers = command->inline_waits;
        count = COMMAND_INLINE_WAITS;
    }
    for (size_t i = 0; i < count; i++)
        numbers[i] = object_number(KIND_EVENT, list.events[i]);
    command->waits = (struct span){numbers, count * sizeof *numbers};
}

static void command_end(struct command *command)
{
    if (command->has_own_gate)
        queue_end_gated_call(command->queue);
    if (command->waits.data != command->inline_waits)
        free((void *)command->waits.data);
}

/* Without a wait list the event is either absent or, in clEnqueueMarker, the program's business. */
static bool can_watch(const struct command *command)
{
    cl_event **event = call_argument(command->call, OUT_EVENT);

    return (command->queue || command->probed) && event &&
           (*event || command->call->state->first_of[IN_WAITS]);
}

bool command_may_wait(const struct command *command)
{
    return command->queue && !call_context.in_callback &&
           !gate_is_closed(queue_gate(command->queue));
}

bool command_outlasts_hazards(const struct command *command)
{
    if (!command_may_wait(command))
        return false;
    if (hazards_pending())
        REAL(command->call->route, clFlush)(command->handle);
    return hazards_outlast();
}

/* The program has until it waits itself to flush them, but flyrec may wait sooner. */
static void flush_other_queues(const struct command *command, struct wait_list waits)
{
    for (size_t i = 0; waits.events && i < waits.count; i++) {
        cl_command_queue handle = event_queue(waits.events[i]);
        const struct queue *queue =
            handle == command->handle ? NULL : object_live_state(KIND_QUEUE, handle);

        if (queue && !gate_is_closed(queue_gate(queue)))
            REAL(command->call->route, clFlush)(handle);
    }
}

static void begin(struct command *command, struct call *call, cl_command_queue queue,
                  bool is_probed)
{
    const struct object *object = object_find(KIND_QUEUE, queue);
    const cl_bool *blocking = call_argument(call, IN_BLOCKING);
    struct wait_list waits = wait_list_of(call);

    memset(command, 0, offsetof(struct command, inline_waits));
    command->call = call;
    command->handle = queue;
    command->queue = object ? object->state : NULL;
    command->id = recorder_next(COUNTER_COMMAND);
    command->probed = is_probed ? probing_begin(call, queue) : NULL;
    command->flags = blocking && *blocking ? COMMAND_BLOCKING : 0;
    if (!can_watch(command) || !(session_settings.device_times || command->probed))
        command->flags |= COMMAND_UNWATCHED;
    if (command->queue) {
        command->flags |= (command->queue->out_of_order ? COMMAND_OUT_OF_ORDER : 0) |
                          (command->queue->profiled ? COMMAND_PROFILED : 0);
        if (session_settings.sync || session_copies || points_have_been_met()) {
            uint64_t gate = gate_of_events(waits.events, waits.count);

            command->has_own_gate = gate != 0;
            command->gate = queue_begin_call(command->queue, gate);
        }
        if (session_inspects && !call_context.in_callback)
            flush_other_queues(command, waits);
    }
    if (call->recorded) {
        command->queue_number = object ? object->number : queue ? OBJECT_UNKNOWN : OBJECT_NONE;
        command->site = site_of(call->caller);
        number_waits(command, waits);
    }
}

void command_begin(struct command *command, struct call *call, cl_command_queue queue)
{
    begin(command, call, queue, probes_are_attached());
}

void command_record(const struct command *command, enum command_kind kind)
{
    if (command->probed)
        probed_describe_other(command->probed, kind);
    if (command->call->recorded)
        record_event(&command_schema, command->call->start,
                     &(struct command_event){COMMAND_FIELDS_OF(command), .kind = kind});
}

void command_honour_sync(struct command *command)
{
    if (!session_settings.sync || !command->queue)
        return;
    command->synchronise = command_may_wait(command);
    command->flags |= command->synchronise ? 0 : COMMAND_NOT_SYNCED;
}

/* Returns the event of the last copy, with a reference for the caller; or NULL. */
static cl_event take_snapshot(const struct command *command, struct snapshot *snapshot,
                              struct wait_list after)
{
    const struct route *route = command->call->route;
    cl_event last = snapshot ? copies_enqueue(route, command->handle, snapshot, after) : NULL;

    if (!last) {
        snapshot_finish(snapshot, false);
        return NULL;
    }
    REAL(route, clRetainEvent)(last);
    watch_start(&command->queue->watches,
                &(struct watch_subject){.route = route,
                                        .event = last,
                                        .snapshot = snapshot,
                                        .inspects = snapshot->finish != NULL});
    return last;
}

/* Takes over `last`, the event of the copies so far or NULL. Returns the one that is last now. */
static cl_event inspect_at(const struct command *command, struct inspection *inspection,
                           enum moment when, struct wait_list after, cl_event last)
{
    const struct route *route = command->call->route;

    if (last)
        after = (struct wait_list){1, &last};
    if (inspection->streamed) {
        if (command_outlasts_hazards(command))
            streaming_inspect(route, command->handle, inspection, when, after);
        else
            inspection_skip(inspection, when);
        return last;
    }

    cl_event next = take_snapshot(command, inspection_snapshot(inspection, when), after);

    if (next && last)
        REAL(route, clReleaseEvent)(last);
    return next ? next : last;
}

/* A command buffer has kept both moments of its launches, and they are read after it. */
static cl_event take_all(const struct command *command, enum moment when, struct wait_list after)
{
    cl_event last =
        take_snapshot(command, when == MOMENT_BEFORE ? command->before : command->after, after);

    for (struct inspection *each = command->inspections; each; each = each->next) {
        if (when == (each->staged ? MOMENT_AFTER : MOMENT_BEFORE))
            last = inspect_at(command, each, MOMENT_BEFORE, after, last);
        if (when == MOMENT_AFTER)
            last = inspect_at(command, each, MOMENT_AFTER, after, last);
    }
    return last;
}

/* It asks again, since another thread may have closed the queue's gate meanwhile. */
static void wait_if_safe(const struct command *command, cl_event event)
{
    if (!command_may_wait(command))
        return;
    REAL(command->call->route, clWaitForEvents)(1, &event);
    watch_catch_up();
}

/* Makes the real call behind `first`, if there is one. Returns the command's event, if asked to. */
static cl_event forward_behind(struct call *call, cl_event first, bool needs_event)
{
    cl_event **slot = call_argument(call, OUT_EVENT);
    cl_event *programs = slot ? *slot : NULL;
    struct wait_list waits = wait_list_of(call);
    cl_event own = NULL;

    if (first)
        set_wait_list(call, (struct wait_list){1, &first});
    if (slot && !programs && needs_event)
        *slot = &own;
    call_forward(call);
    if (slot)
        *slot = programs;
    if (first)
        set_wait_list(call, waits);
    if (call->status != CL_SUCCESS)
        return NULL;
    return programs ? *programs : own;
}

static __attribute__((noinline)) cl_event forward_substitute(const struct command *command,
                                                             cl_event first)
{
    struct substitute *substitute = command->substitute;
    struct call *call = command->call;

    substitute->put_in(substitute);

    cl_event event = forward_behind(call, first, true);
    cl_int status = call->status;

    if (substitute->put_back(substitute, status) && (event = forward_behind(call, first, true)))
        substitute->was_passed_over(substitute, status);
    if (!event) {
        substitute->errand.at_end(&substitute->errand);
        substitute->errand.afterwards(&substitute->errand);
        return NULL;
    }
    REAL(call->route, clRetainEvent)(event);
    watch_start(&command->queue->watches, &(struct watch_subject){.route = call->route,
                                                                  .event = event,
                                                                  .errand = &substitute->errand,
                                                                  .inspects = true});
    return event;
}

/* For a queue that flyrec does not know. A list of its own keeps it from holding up others. */
static struct watch_list *watches_of_handle(cl_command_queue handle)
{
    static struct table lists;
    static struct watch_list without_memory;
    struct watch_list *list = table_claim(&lists, (uintptr_t)handle, sizeof *list);

    return list ? list : &without_memory;
}

static void watch_command(const struct command *command, cl_event event)
{
    struct queue *queue = command->queue;
    struct device_clock *clock = queue && queue->device ? &queue->device->clock
                                 : command->probed      ? &command->probed->clock
                                                        : NULL;

    watch_start(queue ? &queue->watches : watches_of_handle(command->handle),
                &(struct watch_subject){.route = command->call->route,
                                        .event = event,
                                        .command = command->id,
                                        .signature = command->signature,
                                        .recorded = command->call->recorded,
                                        .call_start = command->call->start,
                                        .clock = clock,
                                        .probed = command->probed});
}

/* Gives the program the last of the two events, or releases them if it wants none. */
static void hand_over(const struct command *command, cl_event event, cl_event last_copy)
{
    cl_event **programs = call_argument(command->call, OUT_EVENT);
    const struct queue *queue = command->queue;

    if (!*programs) {
        REAL(command->call->route, clReleaseEvent)(event);
        if (last_copy)
            REAL(command->call->route, clReleaseEvent)(last_copy);
        return;
    }
    **programs = last_copy ? last_copy : event;
    event_created(**programs, &(struct event_origin){
                                  .command = command->id,
                                  .queue = command->handle,
                                  .gate = command->gate,
                                  .hides_times = queue && queue->forced &&
                                                 !(queue->device && queue->device->always_profiles),
                                  .stands_for = last_copy ? event : NULL,
                              });
}

/* A blocking call keeps it while it waits, so it must not be waiting for the program. */
static bool lock_chaining(const struct command *command)
{
    return session_copies && command->queue && !command->queue->out_of_order &&
           !call_context.in_callback &&
           (!(command->flags & COMMAND_BLOCKING) || command_may_wait(command)) &&
           lock_patiently(&command->queue->chaining);
}

/* Waits for what has to be over when the call returns. Either event may be NULL. */
static void settle(const struct command *command, cl_event before, cl_event last)
{
    const struct route *route = command->call->route;
    bool refused = command->call->status != CL_SUCCESS;

    /* The program believes that nothing was queued, and may free the memory. */
    if (refused && before)
        wait_if_safe(command, before);
    /* A later wait may depend on this command, and the program would have flushed too late. */
    if (!refused && session_settings.sync && command_may_wait(command))
        REAL(route, clFlush)(command->handle);
    if (last && command->synchronise)
        wait_if_safe(command, last);
    if (!(command->flags & COMMAND_BLOCKING))
        return;
    /* Likewise it may free it now; and the copy waits for nothing but the command. */
    if (last && command->after)
        REAL(route, clWaitForEvents)(1, &last);
    watch_catch_up();
}

static void on_hazard_end(cl_event event, cl_int status, void *data)
{
    (void)event;
    (void)status;
    (void)data;
    hazard_end();
}

static void count_hazard(const struct route *route, cl_event event)
{
    clSetEventCallback_real *set_callback = REAL(route, clSetEventCallback);

    hazard_begin();
    if (!set_callback || set_callback(event, CL_COMPLETE, on_hazard_end, NULL) != CL_SUCCESS)
        hazard_end();
}

void command_run(struct command *command)
{
    struct call *call = command->call;
    const struct route *route = call->route;
    cl_event **programs = call_argument(call, OUT_EVENT);
    bool watched = (call->recorded || command->probed) && !(command->flags & COMMAND_UNWATCHED);
    bool locked = lock_chaining(command);
    bool copies = command->before || command->after || command->inspections;
    cl_event before = copies ? take_all(command, MOMENT_BEFORE, wait_list_of(call)) : NULL;

    /* The inputs are then in the trace even if this is the launch that kills the process. */
    if (before && (command->synchronise || ((recorder_wishes() & ARENA_HOLDS_LAUNCHES) &&
                                            command_outlasts_hazards(command))))
        wait_if_safe(command, before);

    cl_event event =
        UNLIKELY(command->substitute)
            ? forward_substitute(command, before)
            : forward_behind(call, before, watched || command->synchronise || command->is_hazard);

    if (UNLIKELY(command->probed))
        probed_announce(command->probed, call, command->id, command->flags, event && watched);
    if (event && command->is_hazard)
        count_hazard(route, event);
    /* Mostly the watch is the only one who wants the event, and can have the one reference. */
    bool shared = event && (!watched || *programs || copies || command->synchronise);

    if (event && watched) {
        if (shared)
            REAL(route, clRetainEvent)(event);
        watch_command(command, event);
    }

    cl_event after = NULL;

    if (!event)
        snapshot_finish(command->after, false);
    else if (copies)
        after = take_all(command, MOMENT_AFTER, (struct wait_list){1, &event});
    while (command->inspections)
        command->inspections = inspection_leave(command->inspections);
    if (locked)
        pthread_mutex_unlock(&command->queue->chaining);

    settle(command, before, after ? after : event);
    if (before)
        REAL(route, clReleaseEvent)(before);
    if (shared)
        hand_over(command, event, after);
    command_end(command);
}

static void enqueue(struct call *call, enum command_kind kind)
{
    struct command command;

    command_begin(&command, call, *(cl_command_queue *)call->args);
    command_record(&command, kind);
    command_run(&command);
}

void on_enqueue(struct call *call)
{
    enqueue(call, COMMAND_OTHER);
}

void on_marker(struct call *call)
{
    enqueue(call, COMMAND_MARKER);
}

void on_barrier(struct call *call)
{
    enqueue(call, COMMAND_BARRIER);
}

static void wait_on_host(struct call *call, cl_command_queue queue)
{
    struct command command;

    begin(&command, call, queue, false);
    command.flags |= COMMAND_BLOCKING;
    command_record(&command, COMMAND_HOST_WAIT);
    call_forward(call);
    watch_catch_up();
    command_end(&command);
}

void on_finish(struct call *call)
{
    cl_command_queue handle = ARGS(call, clFinish)->command_queue;
    struct queue *queue = object_state(KIND_QUEUE, handle);
    uint64_t mark = queue ? queue_mark(queue) : 0;

    wait_on_host(call, handle);
    if (queue && call->status == CL_SUCCESS)
        queue_finished(queue, mark);
}

void on_wait(struct call *call)
{
    wait_on_host(call, NULL);
}
