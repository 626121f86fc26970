// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/hang_watch.h"

#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

/* A look that is later than this suggests a stopped flyrec. */
#define LATENESS_NS (200 * NS_PER_MS)
/* A wait of CUDA's has had time to record the ends that came before it. */
#define SETTLED_WAIT_NS (250 * NS_PER_MS)
/* Idle queues, and idle processes that have gone, are forgotten only so often. */
#define LOOKS_BETWEEN_TIDYING 16

struct look {
    struct hang_watch *watch;
    const struct hang_evidence *evidence;
    uint64_t now, step_ns;
    struct stalls stalls;
};

/* A launch that could be running. */
struct suspect {
    struct flight *flight;
    bool is_in_doubt; /* it may instead be waiting for something that was not seen */
};

static bool has_called(const struct formats *formats, enum call_flags flag)
{
    for (size_t id = 0; id <= formats->highest; id++)
        if (formats->by_id[id] && format_has_flag(formats->by_id[id], flag))
            return true;
    return false;
}

/* A call that has not returned may be running the command, or waiting for it under --sync. */
static bool has_been_submitted(const struct flight *flight)
{
    const struct flight_process *process = flight->queue->process;

    return !api_of_command(flight->flags)->rules.needs_flush ||
           flight->id <= flight->queue->flushed || !flight->returned_at ||
           (process->has_eager_device && !process->has_other_device);
}

/* After a loss of events, a barrier that the scoreboard does not list may be holding the launch. */
static bool is_in_doubt(const struct flights *flights, const struct flight *flight)
{
    return flight->is_unplaced || (flights->lost_at && flights->host_events.count &&
                                   has_called(flights->formats, CALL_UNLISTED_BARRIER));
}

/* In a queue without order, commands overtake those that wait, unless those are barriers. */
static struct suspect find_suspect(struct flights *flights, struct flight_queue *queue)
{
    flights_pass_markers(flights, queue);
    for (struct flight *flight = queue->first; flight; flight = flight->next) {
        bool is_ready = flights_is_ready(flights, flight);

        if (is_ready && flight->is_launch && !(flight->flags & COMMAND_UNWATCHED) &&
            has_been_submitted(flight))
            return (struct suspect){.flight = flight, .is_in_doubt = is_in_doubt(flights, flight)};
        /* A transfer may have ended long ago. */
        if (queue->process->reports_ends_late && is_ready && flight->does_work &&
            !flight->is_launch)
            continue;
        if (!(flight->flags & COMMAND_OUT_OF_ORDER) || flight->kind == COMMAND_BARRIER ||
            (is_ready && flight->kind != COMMAND_MARKER))
            break;
    }
    return (struct suspect){0};
}

/*
 * CUDA's streams also wait for each other in ways that no command shows. Work that has no events
 * may be running until a wait for it has returned.
 */
static bool is_behind_another_stream(const struct flight *flight)
{
    for (const struct flight_queue *queue = flight->queue->process->queues; queue;
         queue = queue->next)
        if (queue->first && api_of_command(queue->first->flags)->rules.has_implicit_order &&
            (!(queue->first->flags & COMMAND_UNWATCHED) || queue->first->does_work) &&
            queue->first->id < flight->id)
            return true;
    return false;
}

/* Such as a host function, or a wait for a value that the host is to write. */
static bool has_stream_that_may_wait_for_host(const struct flight_process *process)
{
    for (const struct flight_queue *queue = process->queues; queue; queue = queue->next)
        if (queue->first && !queue->first->does_work && queue->first->kind == COMMAND_OTHER)
            return true;
    return false;
}

static bool awaits_completions(const struct operation *call)
{
    return (call->flags & COMMAND_BLOCKING) ||
           (call->entry && format_has_flag(call->entry->format, CALL_AWAITS_COMPLETIONS));
}

/* Whether a thread is in a call that would have recorded the launch's end by now. */
static bool is_being_waited_for(const struct look *look, const struct flight *flight)
{
    const struct flights *flights = &look->watch->flights;
    const struct flight_process *process = flight->queue->process;

    map_for_each (slot, &flights->joiner->calls) {
        const struct operation *call = slot->value;

        if (thread_key_process(slot->key) != process->number ||
            call->parts->event.time + SETTLED_WAIT_NS > look->now)
            continue;
        if (call->command && call->id == flight->id)
            return true;
        if (awaits_completions(call) &&
            ((call->command && flights_queue_of(flights, call->command) == flight->queue) ||
             !has_stream_that_may_wait_for_host(process)))
            return true;
    }
    return false;
}

/* Among how many commands the time may have been divided, without any sign of their ends. */
static uint64_t sharers_of_time(const struct flight_process *process)
{
    uint64_t count = 0;

    for (const struct flight_queue *queue = process->queues; process->reports_ends_late && queue;
         queue = queue->next)
        for (const struct flight *flight = queue->first; flight; flight = flight->next)
            count += flight->is_launch;
    return max_u64(count, 1);
}

static void keep_longer(struct flight **kept, struct flight *other)
{
    if (!*kept || other->proven_ns > (*kept)->proven_ns)
        *kept = other;
}

static void add_time(struct look *look, struct flight *flight, enum process_state state)
{
    const struct flight_process *process = flight->queue->process;
    uint64_t before = flight->stalled_ns;

    flight->stalled_ns += state == PROCESS_RUNS ? look->step_ns / sharers_of_time(process) : 0;
    /* CUDA's ends are seen only during calls, so without one a launch may have ended long ago. */
    if (!api_of_command(flight->flags)->rules.completions_are_polled ||
        is_being_waited_for(look, flight))
        flight->proven_ns = flight->stalled_ns;
    else if (process->polled_at > look->watch->looked_at)
        flight->proven_ns = before;
    if (state == PROCESS_RUNS)
        keep_longer(&look->stalls.longest, flight);
    if (state == PROCESS_RUNS && !flight->is_reported)
        keep_longer(&look->stalls.unreported, flight);
}

/* Returns whether the launch has been stalled since the last look. */
static bool follow_suspect(const struct look *look, struct suspect suspect)
{
    struct flight *flight = suspect.flight;
    uint64_t oldest_ended = flight->queue->process->oldest_ended;
    /* If its place is in doubt, any end may be that of a command ahead of it. */
    bool is_stalled =
        flight->last_look + 1 == look->watch->looks &&
        (suspect.is_in_doubt ? oldest_ended == UINT64_MAX && !look->watch->flights.host_events.count
                             : oldest_ended > flight->id);

    flight->last_look = look->watch->looks;
    if (!is_stalled)
        flight->stalled_ns = flight->proven_ns = 0;
    return is_stalled;
}

/* Returns false if it has gone. */
static bool examine_process(struct look *look, struct flight_process *process)
{
    enum process_state state = PROCESS_RUNS;
    bool has_commands = false, tidies = look->watch->looks % LOOKS_BETWEEN_TIDYING == 0;

    for (const struct flight_queue *queue = process->queues; queue; queue = queue->next)
        has_commands |= queue->first != NULL;
    /* Asking is costly, and a process whose commands go on ending is evidently running. */
    if ((has_commands || tidies) && process->oldest_ended == UINT64_MAX)
        state = look->evidence->state_of(look->evidence->context, process->pid);
    if (state == PROCESS_HAS_GONE)
        return false;
    if (tidies)
        flights_forget_idle_queues(&look->watch->flights, process);
    for (struct flight_queue *queue = process->queues; queue; queue = queue->next) {
        struct suspect suspect = find_suspect(&look->watch->flights, queue);

        if (suspect.flight &&
            !(api_of_command(suspect.flight->flags)->rules.has_implicit_order &&
              is_behind_another_stream(suspect.flight)) &&
            follow_suspect(look, suspect))
            add_time(look, suspect.flight, state);
    }
    process->oldest_ended = UINT64_MAX;
    return true;
}

struct stalls hang_watch_look(struct hang_watch *watch, uint64_t now)
{
    const struct hang_evidence *evidence = watch->evidence;

    if (now < watch->looked_at + watch->interval_ns)
        return (struct stalls){0};

    struct look look = {
        .watch = watch,
        .evidence = evidence,
        .now = now,
        .step_ns = min_u64(now - watch->looked_at, watch->interval_ns + LATENESS_NS),
    };
    struct flight_process **gone = NULL;
    size_t gone_count = 0;

    /* From 2, so that a command's 0 never stands for the last look. */
    watch->looks = max_u64(watch->looks + 1, 2);
    flights_consult(&watch->flights);
    map_for_each (slot, &watch->flights.processes)
        if (!examine_process(&look, slot->value))
            *APPEND(gone, gone_count) = slot->value;
    for (size_t i = 0; i < gone_count; i++)
        flights_forget_process(&watch->flights, gone[i]);
    free(gone);
    watch->looked_at = now;
    return look.stalls;
}

bool hang_watch_is_certain(const struct hang_watch *watch)
{
    /* Relaxed, as in in_flight_add(). */
    return !watch->flights.lost_at ||
           !__atomic_load_n(&watch->flights.scoreboard->has_unwatched_launches, __ATOMIC_RELAXED);
}
