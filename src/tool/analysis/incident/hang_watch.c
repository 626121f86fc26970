// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/hang_watch.h"

#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

/* A scan that is later than this suggests that flyrec itself was stopped. */
#define LATENESS_NS (200 * NS_PER_MS)
/* After this long, a CUDA wait has recorded the completions that came before it. */
#define SETTLED_WAIT_NS (250 * NS_PER_MS)
/* Idle queues, and idle processes that have gone, are forgotten only so often. */
#define SCANS_BETWEEN_CLEANUPS 16

struct hang_scan {
    struct hang_watch *watch;
    const struct hang_evidence *evidence;
    uint64_t now, step_ns;
    struct stalls stalls;
};

/* A launch that could be running. */
struct hang_candidate {
    struct pending_command *command;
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
static bool has_been_submitted(const struct pending_command *command)
{
    const struct pending_process *process = command->queue->process;

    return !api_of_command(command->flags)->rules.needs_flush ||
           command->id <= command->queue->flushed || !command->returned_at ||
           (process->has_eager_device && !process->has_other_device);
}

/* After a loss of events, a barrier that the scoreboard does not list may be holding the launch. */
static bool is_in_doubt(const struct pending_commands *pending,
                        const struct pending_command *command)
{
    return command->has_unknown_position || (pending->lost_at && pending->host_events.count &&
                                             has_called(pending->formats, CALL_UNLISTED_BARRIER));
}

/* In an out-of-order queue, commands overtake those that wait, except for barriers. */
static struct hang_candidate find_candidate(struct pending_commands *pending,
                                            struct pending_queue *queue)
{
    pending_skip_markers(pending, queue);
    for (struct pending_command *command = queue->first; command; command = command->next) {
        bool is_ready = pending_is_ready(pending, command);

        if (is_ready && command->is_launch && !(command->flags & COMMAND_UNWATCHED) &&
            has_been_submitted(command))
            return (struct hang_candidate){.command = command,
                                           .is_in_doubt = is_in_doubt(pending, command)};
        /* A transfer may have ended long ago. */
        if (queue->process->reports_ends_late && is_ready && command->does_work &&
            !command->is_launch)
            continue;
        if (!(command->flags & COMMAND_OUT_OF_ORDER) || command->kind == COMMAND_BARRIER ||
            (is_ready && command->kind != COMMAND_MARKER))
            break;
    }
    return (struct hang_candidate){0};
}

/*
 * CUDA's streams also wait for each other in ways that no command shows. Work that has no events
 * may be running until a wait for it has returned.
 */
static bool is_behind_another_stream(const struct pending_command *command)
{
    for (const struct pending_queue *queue = command->queue->process->queues; queue;
         queue = queue->next)
        if (queue->first && api_of_command(queue->first->flags)->rules.has_implicit_order &&
            (!(queue->first->flags & COMMAND_UNWATCHED) || queue->first->does_work) &&
            queue->first->id < command->id)
            return true;
    return false;
}

/* Whether a stream is at a host function, say, or waits for a value that the host is to write. */
static bool has_stream_that_may_wait_for_host(const struct pending_process *process)
{
    for (const struct pending_queue *queue = process->queues; queue; queue = queue->next)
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
static bool is_being_waited_for(const struct hang_scan *scan, const struct pending_command *command)
{
    const struct pending_commands *pending = &scan->watch->pending;
    const struct pending_process *process = command->queue->process;

    map_for_each (slot, &pending->joiner->calls) {
        const struct operation *call = slot->value;

        if (thread_key_process(slot->key) != process->number ||
            call->parts->event.time + SETTLED_WAIT_NS > scan->now)
            continue;
        if (call->command && call->id == command->id)
            return true;
        if (awaits_completions(call) &&
            ((call->command && pending_queue_of(pending, call->command) == command->queue) ||
             !has_stream_that_may_wait_for_host(process)))
            return true;
    }
    return false;
}

/* Where ends are reported late, the time may have gone to any of the pending launches. */
static uint64_t launches_sharing_time(const struct pending_process *process)
{
    uint64_t count = 0;

    for (const struct pending_queue *queue = process->queues; process->reports_ends_late && queue;
         queue = queue->next)
        for (const struct pending_command *command = queue->first; command; command = command->next)
            count += command->is_launch;
    return max_u64(count, 1);
}

static void keep_longer(struct pending_command **kept, struct pending_command *other)
{
    if (!*kept || other->proven_ns > (*kept)->proven_ns)
        *kept = other;
}

static void add_time(struct hang_scan *scan, struct pending_command *command,
                     enum process_activity state)
{
    const struct pending_process *process = command->queue->process;
    uint64_t before = command->stalled_ns;

    command->stalled_ns +=
        state == PROCESS_RUNS ? scan->step_ns / launches_sharing_time(process) : 0;
    /* CUDA's ends are seen only during calls, so without one a launch may have ended long ago. */
    if (!api_of_command(command->flags)->rules.completions_are_polled ||
        is_being_waited_for(scan, command))
        command->proven_ns = command->stalled_ns;
    else if (process->polled_at > scan->watch->scanned_at)
        command->proven_ns = before;
    if (state == PROCESS_RUNS)
        keep_longer(&scan->stalls.longest, command);
    if (state == PROCESS_RUNS && !command->is_reported)
        keep_longer(&scan->stalls.unreported, command);
}

/* Returns whether the launch has been stalled since the last scan. */
static bool follow_candidate(const struct hang_scan *scan, struct hang_candidate candidate)
{
    struct pending_command *command = candidate.command;
    uint64_t oldest_ended = command->queue->process->oldest_ended;
    /* If its position is in doubt, any command that ended may have been ahead of it. */
    bool is_stalled = command->last_scan + 1 == scan->watch->scans &&
                      (candidate.is_in_doubt
                           ? oldest_ended == UINT64_MAX && !scan->watch->pending.host_events.count
                           : oldest_ended > command->id);

    command->last_scan = scan->watch->scans;
    if (!is_stalled)
        command->stalled_ns = command->proven_ns = 0;
    return is_stalled;
}

/* Returns false if the process has gone. */
static bool examine_process(struct hang_scan *scan, struct pending_process *process)
{
    enum process_activity state = PROCESS_RUNS;
    bool has_commands = false, cleans_up = scan->watch->scans % SCANS_BETWEEN_CLEANUPS == 0;

    for (const struct pending_queue *queue = process->queues; queue; queue = queue->next)
        has_commands |= queue->first != NULL;
    /* state_of() is costly, and a process whose commands go on ending is evidently running. */
    if ((has_commands || cleans_up) && process->oldest_ended == UINT64_MAX)
        state = scan->evidence->state_of(scan->evidence->context, process->pid);
    if (state == PROCESS_HAS_GONE)
        return false;
    if (cleans_up)
        pending_forget_idle_queues(&scan->watch->pending, process);
    for (struct pending_queue *queue = process->queues; queue; queue = queue->next) {
        struct hang_candidate candidate = find_candidate(&scan->watch->pending, queue);

        if (candidate.command &&
            !(api_of_command(candidate.command->flags)->rules.has_implicit_order &&
              is_behind_another_stream(candidate.command)) &&
            follow_candidate(scan, candidate))
            add_time(scan, candidate.command, state);
    }
    process->oldest_ended = UINT64_MAX;
    return true;
}

struct stalls hang_watch_scan(struct hang_watch *watch, uint64_t now)
{
    const struct hang_evidence *evidence = watch->evidence;

    if (now < watch->scanned_at + watch->interval_ns)
        return (struct stalls){0};

    struct hang_scan scan = {
        .watch = watch,
        .evidence = evidence,
        .now = now,
        .step_ns = min_u64(now - watch->scanned_at, watch->interval_ns + LATENESS_NS),
    };
    struct pending_process **gone = NULL;
    size_t gone_count = 0;

    /* Scans count from 2, so that a new command's last_scan of 0 is never the previous scan. */
    watch->scans = max_u64(watch->scans + 1, 2);
    pending_read_scoreboard(&watch->pending);
    map_for_each (slot, &watch->pending.processes)
        if (!examine_process(&scan, slot->value))
            *APPEND(gone, gone_count) = slot->value;
    for (size_t i = 0; i < gone_count; i++)
        pending_forget_process(&watch->pending, gone[i]);
    free(gone);
    watch->scanned_at = now;
    return scan.stalls;
}

bool hang_watch_is_certain(const struct hang_watch *watch)
{
    /* Relaxed, as in in_flight_add(). */
    return !watch->pending.lost_at ||
           !__atomic_load_n(&watch->pending.scoreboard->has_unwatched_launches, __ATOMIC_RELAXED);
}
