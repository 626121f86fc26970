// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/command.h"

#include "inproc/tracer/opencl/events.h"
#include "inproc/tracer/opencl/kept_events.h"
#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/opencl/pending_reads.h"
#include "inproc/tracer/opencl/reads.h"
#include "inproc/tracer/points.h"
#include "inproc/tracer/sites/sites.h"
#include "inproc/tracer/sources.h"
#include "inproc/tracer/values/hidden_dependencies.h"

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

static void number_waits(struct opencl_command *command, struct wait_list list)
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

static void command_end(struct opencl_command *command)
{
    if (command->has_own_epoch)
        queue_end_blocked_call(command->queue);
    if (command->waits.data != command->inline_waits)
        free((void *)command->waits.data);
}

/* Old functions without a wait list have no event, or (clEnqueueMarker) refuse a NULL one. */
static bool can_watch(const struct opencl_command *command)
{
    cl_event **event = call_argument(command->call, OUT_EVENT);

    return (command->queue || command->probed) && event &&
           (*event || command->call->state->first_of[IN_WAITS]);
}

bool command_may_wait(const struct opencl_command *command)
{
    return command->queue && !call_context.in_callback &&
           !epoch_is_blocked(queue_epoch(command->queue));
}

bool command_await_dependencies(const struct opencl_command *command)
{
    if (!command_may_wait(command))
        return false;
    if (!hidden_dependencies_pending())
        return true;
    if (command->queue->quirks & QUIRK_RUNS_IN_CALLER)
        return false;
    own_flush(command->call->route, command->handle, command->queue);
    return hidden_dependencies_await();
}

/* Flushes the queues that the wait list depends on: flyrec may wait before the program does. */
static void flush_other_queues(const struct opencl_command *command, struct wait_list waits)
{
    for (size_t i = 0; waits.events && i < waits.count; i++) {
        const struct event_origin *origin = event_origin(waits.events[i]);
        struct queue *queue = origin && origin->queue != command->handle
                                  ? object_live_state(KIND_QUEUE, origin->queue)
                                  : NULL;

        if (queue)
            own_flush(command->call->route, origin->queue, queue);
    }
}

static uint64_t own_epoch(const struct call *call, struct wait_list waits)
{
    return call->function->handler == on_outside_wait ? EPOCH_FOREVER
                                                      : epoch_of_events(waits.events, waits.count);
}

static void begin(struct opencl_command *command, struct call *call, cl_command_queue queue,
                  bool is_probed)
{
    const struct object *object = object_find(KIND_QUEUE, queue);
    const cl_bool *blocking = call_argument(call, IN_BLOCKING);
    struct wait_list waits = wait_list_of(call);

    clear_quickly(command, offsetof(struct opencl_command, inline_waits));
    command->call = call;
    command->handle = queue;
    command->queue = object ? object->state : NULL;
    command->id = call->command = recorder_next(COUNTER_COMMAND);
    command->probed = is_probed ? probing_begin(call, queue) : NULL;
    command->flags = blocking && *blocking ? COMMAND_BLOCKING : 0;
    if (!can_watch(command) || !(session_settings.device_times || command->probed))
        command->flags |= COMMAND_UNWATCHED;
    if (command->queue) {
        command->flags |= (command->queue->out_of_order ? COMMAND_OUT_OF_ORDER : 0) |
                          (command->queue->profiled ? COMMAND_PROFILED : 0);
        if (session_settings.sync || session_reads_back || points_are_in_use()) {
            uint64_t epoch = own_epoch(call, waits);

            command->has_own_epoch = epoch != 0;
            command->epoch = queue_begin_call(command->queue, epoch);
        }
        if ((session_reads_back || session_settings.sync) && !call_context.in_callback)
            flush_other_queues(command, waits);
    }
    if (call->recorded) {
        command->queue_number = object ? object->number : queue ? OBJECT_UNKNOWN : OBJECT_NONE;
        command->site = site_of(call->caller);
        number_waits(command, waits);
    }
}

void command_begin(struct opencl_command *command, struct call *call, cl_command_queue queue)
{
    begin(command, call, queue, probes_are_attached());
}

void command_record(const struct opencl_command *command, enum command_kind kind)
{
    if (command->probed)
        probed_describe_other(command->probed, kind);
    if (!command->call->recorded)
        return;

    struct command_event event = {COMMAND_FIELDS_OF(command), .kind = kind};

    RECORD_COMMAND(command, command->call->start, &event);
}

void command_honour_sync(struct opencl_command *command)
{
    if (!session_settings.sync || !command->queue)
        return;
    command->synchronise = command_may_wait(command);
    command->flags |= command->synchronise ? 0 : COMMAND_NOT_SYNCED;
}

void command_watch(const struct opencl_command *command, cl_event event,
                   struct watch_subject subject)
{
    subject.route = command->call->route;
    subject.event = event;
    subject.command = command->id;
    subject.quirks = (uint16_t)command->queue->quirks;
    REAL(subject.route, clRetainEvent)(event);
    watch_start(&command->queue->watches, &subject);
}

struct watched_dependency {
    struct completion_callback callback;
    uint64_t epoch;
};

static void end_dependency(struct completion_callback *callback)
{
    epoch_dependency_end(((struct watched_dependency *)callback)->epoch);
}

/* PoCL 3 aborts when it cancels a command whose event nobody holds. */
void command_release_event(const struct opencl_command *command, cl_event event)
{
    struct completion_callback *keeping =
        epoch_is_blocked(command->epoch) ? malloc(sizeof *keeping) : NULL;

    if (keeping) {
        *keeping = (struct completion_callback){.deferred = completion_callback_free};
        command_watch(command, event, (struct watch_subject){.callback = keeping});
    }
    REAL(command->call->route, clReleaseEvent)(event);
}

void command_add_dependency(const struct opencl_command *command, cl_event event)
{
    struct watched_dependency *dependency = command->queue ? malloc(sizeof *dependency) : NULL;

    if (!dependency)
        return;
    *dependency = (struct watched_dependency){
        .callback = {.at_end = end_dependency, .deferred = completion_callback_free},
        .epoch = command->epoch};
    epoch_dependency_begin(dependency->epoch);
    command_watch(command, event, (struct watch_subject){.callback = &dependency->callback});
    /* flyrec may later wait for this command to end while it works on another queue. */
    own_flush(command->call->route, command->handle, command->queue);
}

/* Checks again, since another thread may have put the queue behind a user event meanwhile. */
static void wait_if_safe(const struct opencl_command *command, cl_event event)
{
    if (!command_may_wait(command))
        return;
    own_flush(command->call->route, command->handle, command->queue);
    REAL(command->call->route, clWaitForEvents)(1, &event);
}

/*
 * The program may cancel a command by failing a user event. On runtimes where flyrec's reads would
 * lose that failure, the command also waits for the original events. The list is on the heap.
 */
static __attribute__((noinline)) struct wait_list
cancellable_waits(const struct opencl_command *command, struct wait_list given, cl_event first)
{
    cl_event *events = malloc((2 * (size_t)given.count + 1) * sizeof(cl_event));
    cl_uint count = 0;

    for (size_t i = 0; events && i < given.count; i++) {
        const struct event_origin *origin = event_origin(given.events[i]);
        const struct queue *queue = origin ? object_state(KIND_QUEUE, origin->queue) : NULL;

        if (!command->has_unordered_reads)
            events[count++] = given.events[i];
        if (queue && !queue->out_of_order && origin->command_event)
            events[count++] = origin->command_event;
    }
    if (events && first)
        events[count++] = first;
    return (struct wait_list){count, events};
}

/* Makes the real call, to wait for `first` if that is set. Returns the event, if there is one. */
static cl_event forward_behind(const struct opencl_command *command, cl_event first,
                               bool needs_event)
{
    struct call *call = command->call;
    cl_event **slot = call_argument(call, OUT_EVENT);
    cl_event *programs = slot ? *slot : NULL;
    struct wait_list waits = wait_list_of(call);
    struct wait_list longer = {0};
    cl_event own = NULL;

    if (UNLIKELY(command->has_own_epoch) && session_reads_back && waits.count && waits.events &&
        command->queue && (command->queue->quirks & QUIRK_LOSES_FAILURES))
        longer = cancellable_waits(command, waits, first);
    if (first || longer.events)
        set_wait_list(call, longer.events ? longer : (struct wait_list){1, &first});
    if (slot && !programs && needs_event)
        *slot = &own;
    call_forward(call);
    if (slot)
        *slot = programs;
    if (first || longer.events) {
        set_wait_list(call, waits);
        free((void *)longer.events);
    }
    if (call->status != CL_SUCCESS)
        return NULL;
    return programs ? *programs : own;
}

static __attribute__((noinline)) cl_event forward_substitute(const struct opencl_command *command,
                                                             cl_event first)
{
    struct substitute *substitute = command->substitute;
    struct call *call = command->call;

    substitute->install(substitute);

    cl_event event = forward_behind(command, first, true);
    cl_int status = call->status;

    if (substitute->restore(substitute, status) && (event = forward_behind(command, first, true)))
        substitute->on_fallback(substitute, status);
    if (!event) {
        if (substitute->callback.at_end)
            substitute->callback.at_end(&substitute->callback);
        substitute->callback.deferred(&substitute->callback);
        return NULL;
    }
    command_watch(command, event,
                  (struct watch_subject){.callback = &substitute->callback, .inspects = true});
    return event;
}

/* A queue that flyrec does not know still gets a list of its own, so that it holds up no other. */
static struct watch_list *watches_of(const struct opencl_command *command)
{
    static struct table lists;
    static struct watch_list without_memory;

    if (command->queue)
        return &command->queue->watches;

    struct watch_list *list = table_claim(&lists, (uintptr_t)command->handle, sizeof *list);

    return list ? list : &without_memory;
}

static void watch_command(const struct opencl_command *command, cl_event event)
{
    struct queue *queue = command->queue;
    struct device_clock *clock = queue && queue->device ? &queue->device->clock
                                 : command->probed      ? &command->probed->clock
                                                        : NULL;

    unsigned quirks =
        queue ? queue->quirks : quirks_of_queue(command->call->route, command->handle);

    watch_start(watches_of(command), &(struct watch_subject){.route = command->call->route,
                                                             .event = event,
                                                             .command = command->id,
                                                             .signature = command->signature,
                                                             .quirks = (uint16_t)quirks,
                                                             .recorded = command->call->recorded,
                                                             .call_start = command->call->start,
                                                             .clock = clock,
                                                             .probed = command->probed});
}

/* Gives the program `last_copy`, or else `event`. Releases both if it asked for no event. */
static void hand_over(const struct opencl_command *command, cl_event event, cl_event last_copy)
{
    cl_event **programs = call_argument(command->call, OUT_EVENT);
    const struct queue *queue = command->queue;
    unsigned quirks = queue ? queue->quirks : 0;

    if (!*programs) {
        REAL(command->call->route, clReleaseEvent)(event);
        if (last_copy)
            REAL(command->call->route, clReleaseEvent)(last_copy);
        return;
    }
    **programs = last_copy ? last_copy : event;
    event_created(**programs,
                  &(struct event_origin){
                      .command = command->id,
                      .queue = command->handle,
                      .epoch = command->epoch,
                      .quirks = quirks,
                      .hides_times = queue && queue->forced && !(quirks & QUIRK_ALWAYS_PROFILES),
                      .command_event = last_copy ? event : NULL,
                  });
}

/* A blocking call holds the lock while it waits, so it takes none if it may need the program. */
static bool lock_chaining(const struct opencl_command *command)
{
    return session_reads_back && command->queue && !command->queue->out_of_order &&
           !call_context.in_callback &&
           (!(command->flags & COMMAND_BLOCKING) || command_may_wait(command)) &&
           lock_with_timeout(&command->queue->chaining);
}

/* Whether a blocking call could return too early, if flyrec flushes from another thread. */
static bool may_miss_its_command(const struct opencl_command *command)
{
    return (command->flags & COMMAND_BLOCKING) && command->queue &&
           (command->queue->quirks & QUIRK_FORGETS_FLUSHED);
}

/* Waits for the reads before a refused command, since the program may now free their memory. */
static void settle_refusal(const struct opencl_command *command, cl_event before)
{
    pending_reads_note_refusal(command->id);
    if (!command_await_dependencies(command))
        return;
    own_flush(command->call->route, command->handle, command->queue);
    if (own_wait(command->call->route, command->queue->quirks, before))
        watch_catch_up_with(&command->queue->watches, command->id);
}

/* With QUIRK_ENDS_BY_FLUSH, a queue that makes progress would otherwise look hung. */
static bool needs_flush_of_its_own(const struct opencl_command *command)
{
    return command->queue && (command->queue->quirks & QUIRK_ENDS_BY_FLUSH) &&
           settings_watch_for_hangs(&session_settings) && !call_context.in_callback;
}

/* Waits for whatever must have ended when the call returns. `last` may be NULL. */
static void settle(const struct opencl_command *command, cl_event last)
{
    const struct route *route = command->call->route;
    bool blocking = command->flags & COMMAND_BLOCKING;

    /* flyrec may later wait for something behind this command, before the program flushes it. */
    if ((session_settings.sync && command_may_wait(command)) || needs_flush_of_its_own(command))
        own_flush(route, command->handle, command->queue);
    if (last && command->synchronise)
        wait_if_safe(command, last);
    /* The program may free the memory after this call. The reads wait only for the command. */
    if (last && blocking && (command->after || may_miss_its_command(command)))
        REAL(route, clWaitForEvents)(1, &last);
    if (blocking || command->synchronise)
        watch_catch_up_with(watches_of(command), command->id);
}

static bool needs_hold(const struct opencl_command *command)
{
    return (recorder_capture_flags() & ARENA_HOLDS_LAUNCHES) &&
           !(command->inspections && command->inspections->stashing.may_run_ahead);
}

/* An idle program would not release the events that a visit has left. */
static bool keeps_event(const struct opencl_command *command)
{
    return command->queue && (command->queue->quirks & QUIRK_FREES_UNDER_CONTENTION) &&
           command->call->recorded && !session_is_standby;
}

void command_run(struct opencl_command *command)
{
    struct call *call = command->call;
    const struct route *route = call->route;
    cl_event **programs = call_argument(call, OUT_EVENT);
    bool watched = (call->recorded || command->probed) && !(command->flags & COMMAND_UNWATCHED);
    bool locked = lock_chaining(command);
    bool copies = command->before || command->after || command->inspections;
    bool awaited = command->synchronise || may_miss_its_command(command);
    struct read_placement placement;
    bool holds = copies && (command->synchronise || needs_hold(command));

    command->is_chained = locked;

    cl_event before = copies ? reads_before(command, wait_list_of(call), holds, &placement) : NULL;

    if (session_reads_back && command->queue) {
        gathering_note_command(&command->queue->gathering, locked);
        command->has_unordered_reads =
            before && command->queue->out_of_order && !placement.borrowed;
        queue_note_command(command->queue, command->id, command->is_barrier);
    }
    /* Wait, so that the inputs are in the trace even if this launch kills the process. */
    if (before && holds && (command->synchronise || command_await_dependencies(command))) {
        wait_if_safe(command, before);
        watch_catch_up_with(&command->queue->watches, command_may_wait(command) ? command->id : 0);
    }

    cl_event event =
        UNLIKELY(command->substitute) && command->queue
            ? forward_substitute(command, before)
            : forward_behind(command, before, watched || awaited || command->may_need_host);

    if (copies)
        before = placement_end(&placement, command, before);
    if (UNLIKELY(command->probed))
        probed_announce(command->probed, call, command->id, command->flags, event && watched);
    if (event && command->may_need_host)
        command_add_dependency(command, event);
    /* Usually only the watch needs the event, and can take over its one reference. */
    bool shared = event && (!watched || *programs || copies || awaited);

    if (event && watched) {
        if (shared)
            REAL(route, clRetainEvent)(event);
        else if (keeps_event(command))
            kept_events_add(route, event, command->id, false);
        watch_command(command, event);
    }

    cl_event after = NULL;

    if (!event)
        snapshot_finish(command->after, false);
    else if (copies)
        after = reads_after(command, event, &placement);
    while (command->inspections)
        command->inspections = inspection_leave(command->inspections);
    if (locked)
        pthread_mutex_unlock(&command->queue->chaining);

    if (call->status == CL_SUCCESS)
        settle(command, after ? after : event);
    else if (before)
        settle_refusal(command, before);
    else if (command->flags & COMMAND_BLOCKING)
        watch_catch_up_with(watches_of(command), 0);
    if (before)
        REAL(route, clReleaseEvent)(before);
    if (after && !*programs && keeps_event(command)) {
        kept_events_add(route, event, command->id, false);
        kept_events_add(route, after, command->id, true);
    }
    if (shared)
        hand_over(command, event, after);
    command_end(command);
}

static void enqueue(struct call *call, enum command_kind kind)
{
    struct opencl_command command;

    command_begin(&command, call, *(cl_command_queue *)call->args);
    command.is_barrier = kind == COMMAND_BARRIER;
    command_record(&command, kind);
    command_run(&command);
}

void on_enqueue(struct call *call)
{
    enqueue(call, COMMAND_OTHER);
}

/* For a command that waits for a semaphore or a host pipe, which flyrec cannot track. */
void on_outside_wait(struct call *call)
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

static void begin_wait(struct opencl_command *command, struct call *call, cl_command_queue queue)
{
    begin(command, call, queue, false);
    command->flags |= COMMAND_BLOCKING;
    command_record(command, COMMAND_HOST_WAIT);
    if (session_settings.hash && call->recorded)
        sources_check_before_wait(command->queue_number);
}

static void note_flush(cl_command_queue queue)
{
    if (UNLIKELY(session_scoreboard) && queue)
        in_flight_note_flush(object_number(KIND_QUEUE, queue));
}

void on_flush(struct call *call)
{
    note_flush(ARGS(call, clFlush)->command_queue);
    call_forward(call);
}

void on_release_queue(struct call *call)
{
    const struct object *object = call_subject(call);

    note_flush(ARGS(call, clReleaseCommandQueue)->command_queue);
    on_release(call);
    if (object && object_is_released(object))
        kept_events_release();
}

void on_finish(struct call *call)
{
    struct opencl_command command;

    begin_wait(&command, call, ARGS(call, clFinish)->command_queue);
    note_flush(command.handle);

    struct queue *queue = command.queue;
    struct queue_mark mark = queue ? queue_mark(queue) : (struct queue_mark){0};

    call_forward(call);
    if (queue && call->status == CL_SUCCESS) {
        own_complete_finish(call->route, command.handle, queue);
        queue_finished(queue, mark);
    }
    watch_catch_up_with(watches_of(&command), command.id);
    command_end(&command);
}

void on_wait(struct call *call)
{
    struct wait_list waits = wait_list_of(call);
    struct opencl_command command;

    begin_wait(&command, call, NULL);
    for (size_t i = 0; session_scoreboard && waits.events && i < waits.count; i++) {
        const struct event_origin *origin = event_origin(waits.events[i]);

        note_flush(origin ? origin->queue : NULL);
    }
    call_forward(call);
    for (size_t i = 0; waits.events && i < waits.count; i++)
        event_catch_up(waits.events[i]);
    command_end(&command);
}
