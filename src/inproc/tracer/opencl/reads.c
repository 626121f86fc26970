// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/reads.h"

#include "inproc/tracer/opencl/events.h"
#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/opencl/pending_reads.h"
#include "inproc/tracer/opencl/streaming.h"
#include "inproc/tracer/values/hidden_dependencies.h"
#include "inproc/tracer/visit.h"

#include <stdlib.h>

static bool put_proxy(struct read_placement *placement, const struct route *route, size_t index)
{
    size_t size = placement->given.count * sizeof(cl_event);

    if (!placement->with_proxies && (placement->with_proxies = malloc(size)))
        placement->after.events = memcpy(placement->with_proxies, placement->given.events, size);

    cl_event proxy =
        placement->with_proxies ? proxy_start(route, placement->given.events[index]) : NULL;

    if (proxy)
        placement->with_proxies[index] = proxy;
    return proxy != NULL;
}

/*
 * If the command waits only for the newest command of another queue, the reads can go into that
 * queue. There they block nothing that its newest command does not block already.
 */
static bool borrow_queue(struct read_placement *placement, const struct opencl_command *command,
                         const struct event_origin *origin)
{
    struct queue *other = object_live_state(KIND_QUEUE, origin->queue);

    if (placement->given.count != 1 || queue_orders_next(command->queue) || !other ||
        other->out_of_order || other->device != command->queue->device ||
        pthread_mutex_trylock(&other->chaining) != 0)
        return false;
    if (queue_newest_command(other) != origin->command) {
        pthread_mutex_unlock(&other->chaining);
        return false;
    }
    placement->borrowed = other;
    placement->queue = origin->queue;
    return true;
}

static bool may_wait_for(struct read_placement *placement, const struct opencl_command *command,
                         size_t index)
{
    const struct route *route = command->call->route;
    cl_event event = placement->given.events[index];
    const struct event_origin *origin = event_origin(event);

    if (!origin)
        return false;
    /* PoCL never ends a command that is queued behind an event which has failed already. */
    if (!call_context.in_callback && own_has_failed(route, command->queue->quirks, event))
        return false;
    if (origin->queue == command->handle)
        return true;
    if (origin->is_user_event)
        return !epoch_is_blocked(origin->epoch) || put_proxy(placement, route, index);

    bool blocked = epoch_is_blocked(origin->epoch);

    if ((!blocked && !hidden_dependencies_pending()) ||
        (!call_context.in_callback && own_has_ended(route, command->queue->quirks, event)))
        return true;
    return borrow_queue(placement, command, origin) ||
           (!blocked && command_await_dependencies(command));
}

/* Returns false if the reads have no safe place. */
static bool placement_begin(struct read_placement *placement, const struct opencl_command *command,
                            struct wait_list waits)
{
    *placement = (struct read_placement){.queue = command->handle, .after = waits, .given = waits};
    for (size_t i = 0; waits.events && i < waits.count; i++)
        if (!may_wait_for(placement, command, i))
            return false;
    return true;
}

/* The reads before, or after, a command. Each read waits for the one before it. */
struct read_chain {
    const struct opencl_command *command;
    enum moment when;
    cl_command_queue queue;
    struct wait_list after;  /* what the next read waits for */
    cl_event last;           /* with a reference; or NULL */
    bool may_join, may_open; /* as in a struct gather_request */
    bool has_joined;
};

/*
 * flyrec cannot delay the program's free() of host memory. So it reads such memory only if it can
 * wait for the read when it has to: after a refused command, and at the buffer's release.
 */
static bool may_read_host_memory(const struct read_chain *chain, const struct readback *readback)
{
    const struct opencl_command *command = chain->command;

    /* On this runtime a wait runs the program's callbacks, perhaps under a lock they need. */
    if ((command->queue->quirks & QUIRK_RUNS_IN_CALLER) && epoch_has_had_dependencies())
        return false;
    return (chain->when == MOMENT_BEFORE ? command_await_dependencies(command)
                                         : !epoch_is_blocked(queue_epoch(command->queue))) &&
           copies_source_is_there(readback);
}

/*
 * The program gets the event of the last read, which on some runtimes does not pass a cancellation
 * on. cancellable_waits() makes up for that in later commands, but not once a visit has ended.
 */
static bool may_lose_cancellation(const struct read_chain *chain)
{
    const struct opencl_command *command = chain->command;

    return (command->queue->quirks & QUIRK_LOSES_FAILURES) && chain->when == MOMENT_AFTER &&
           visit_has_begun() && epoch_is_blocked(command->epoch);
}

static void take_snapshot(struct read_chain *chain, struct snapshot *snapshot)
{
    const struct opencl_command *command = chain->command;
    const struct route *route = command->call->route;
    bool of_host_memory = false;

    if (!snapshot)
        return;
    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++) {
        if (readback->result == SNAPSHOT_TAKEN && UNLIKELY(may_lose_cancellation(chain)))
            readback->result = SNAPSHOT_SKIPPED;
        if (readback->result != SNAPSHOT_TAKEN || !memory_is_program_owned(readback->memory))
            continue;
        of_host_memory = true;
        if (!may_read_host_memory(chain, readback))
            readback->result = SNAPSHOT_SKIPPED;
    }

    cl_event last = NULL;
    enum gather_result gathered =
        chain->queue != command->handle
            ? GATHER_REFUSED
            : gather(&(struct gather_request){.command = command,
                                              .snapshot = snapshot,
                                              .after = chain->after,
                                              .may_join = chain->may_join,
                                              .may_open = chain->may_open},
                     &last);

    chain->has_joined |= gathered == GATHER_JOINED;
    if (gathered == GATHER_JOINED)
        return;
    if (gathered == GATHER_REFUSED)
        last = copies_enqueue(command, chain->queue, snapshot, chain->after);
    if (!last) {
        snapshot_finish(snapshot, gathered == GATHER_COPIED);
        return;
    }
    if (chain->last)
        REAL(route, clReleaseEvent)(chain->last);
    chain->last = last;
    chain->after = (struct wait_list){1, &chain->last};
    for (size_t i = 0; gathered == GATHER_REFUSED && i < snapshot->count; i++)
        if (snapshot->readbacks[i].result == SNAPSHOT_TAKEN)
            pending_read_add(command, snapshot->readbacks[i].memory, last);
    command_watch(
        command, last,
        (struct watch_subject){.snapshot = snapshot,
                               .inspects = snapshot->finish ||
                                           (gathered == GATHER_QUEUED && session_inspects)});
    if (of_host_memory)
        own_flush(route, command->handle, command->queue);
}

static void inspect(struct read_chain *chain, struct inspection *inspection, enum moment when)
{
    if (!inspection->streamed)
        take_snapshot(chain, inspection_snapshot(inspection, when));
    else if (command_await_dependencies(chain->command))
        streaming_inspect(chain->command, inspection, when, chain->after);
    else
        inspection_skip(inspection, when);
}

cl_event reads_before(const struct opencl_command *command, struct wait_list waits, bool holds,
                      struct read_placement *placement)
{
    bool wanted = command->before || (command->inspections && !command->inspections->plan.staged);
    bool has_waits = waits.count || waits.events;
    bool safe = placement_begin(placement, command, wanted ? waits : (struct wait_list){0});
    struct read_chain chain = {.command = command,
                               .when = MOMENT_BEFORE,
                               .queue = placement->queue,
                               .after = placement->after,
                               .may_join = !holds && !has_waits};

    if (safe)
        take_snapshot(&chain, command->before);
    else
        snapshot_skip(command->before);
    for (struct inspection *each = command->inspections; each; each = each->next) {
        if (!each->plan.staged && safe)
            inspect(&chain, each, MOMENT_BEFORE);
        else if (!each->plan.staged)
            inspection_skip(each, MOMENT_BEFORE);
    }
    placement->has_waits = has_waits;
    placement->has_joined = chain.has_joined;
    return chain.last;
}

/* Gives the joined snapshots of a refused command reads of their own; see gather_take_back(). */
static cl_event read_anew(const struct opencl_command *command, cl_event last)
{
    struct read_chain chain = {
        .command = command, .when = MOMENT_BEFORE, .queue = command->handle, .last = last};

    for (struct snapshot *each = gather_take_back(&command->queue->gathering), *next; each;
         each = next) {
        next = each->next;
        each->next = NULL;
        take_snapshot(&chain, each);
    }
    if (!chain.last)
        watch_catch_up_with(&command->queue->watches, 0);
    return chain.last;
}

cl_event placement_end(struct read_placement *placement, const struct opencl_command *command,
                       cl_event last)
{
    const struct call *call = command->call;

    for (size_t i = 0; placement->with_proxies && i < placement->given.count; i++)
        if (placement->with_proxies[i] != placement->given.events[i])
            proxy_end(call->route, placement->given.events[i], placement->with_proxies[i],
                      call->status != CL_SUCCESS);
    free(placement->with_proxies);
    if (placement->borrowed) {
        /* The program may have flushed that queue already, and sees no need to do so again. */
        own_flush(call->route, placement->queue, placement->borrowed);
        pthread_mutex_unlock(&placement->borrowed->chaining);
    }
    return placement->has_joined && call->status != CL_SUCCESS ? read_anew(command, last) : last;
}

cl_event reads_after(const struct opencl_command *command, cl_event event,
                     const struct read_placement *placement)
{
    struct read_chain chain = {.command = command,
                               .when = MOMENT_AFTER,
                               .queue = command->handle,
                               .after = {1, &event},
                               .may_open = !placement->has_waits};

    take_snapshot(&chain, command->after);
    for (struct inspection *each = command->inspections; each; each = each->next) {
        /* A command buffer has copied both moments to staging buffers, which are read after it. */
        if (each->plan.staged)
            inspect(&chain, each, MOMENT_BEFORE);
        inspect(&chain, each, MOMENT_AFTER);
    }
    return chain.last;
}
