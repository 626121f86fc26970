// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/pending.h"

#include "tool/analysis/incident/saved_events.h"
#include "tool/reader/lookup.h"
#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <stdlib.h>

static uint64_t wait_at(struct span waits, size_t index)
{
    return load_unsigned((const char *)waits.data + index * sizeof(uint64_t), sizeof(uint64_t));
}

static uint64_t queue_key(const struct event *event, int64_t number)
{
    bool is_threads_own = number == OBJECT_PER_THREAD_STREAM;

    return hash_number(hash_number(HASH_START, (uint64_t)number),
                       is_threads_own ? thread_key(event) : event->owner.process);
}

struct pending_queue *pending_queue_of(const struct pending_commands *pending,
                                       const struct event *command)
{
    return map_get(&pending->queues, queue_key(command, (int64_t)named_number(command, "queue")));
}

static void remove_command(struct pending_commands *pending, struct pending_command *command)
{
    struct pending_queue *queue = command->queue;

    *(command->previous ? &command->previous->next : &queue->first) = command->next;
    *(command->next ? &command->next->previous : &queue->last) = command->previous;
    map_set(&pending->by_id, command->id, NULL);
    free(command);
}

static void mark_ended(struct pending_commands *pending, struct pending_command *command)
{
    pending->ended[command->id % REMEMBERED_ENDS] = command->id;
    remove_command(pending, command);
}

void pending_forget_process(struct pending_commands *pending, struct pending_process *process)
{
    for (struct pending_queue *queue; (queue = process->queues); free(queue)) {
        process->queues = queue->next;
        for (struct pending_command *command = queue->first, *next; command; command = next) {
            next = command->next;
            remove_command(pending, command);
        }
        map_set(&pending->queues, queue->key, NULL);
    }
    map_set(&pending->processes, process->number, NULL);
    free(process);
}

void pending_forget_idle_queues(struct pending_commands *pending, struct pending_process *process)
{
    for (struct pending_queue **link = &process->queues, *queue; (queue = *link);) {
        if (queue->first) {
            link = &queue->next;
            continue;
        }
        *link = queue->next;
        map_set(&pending->queues, queue->key, NULL);
        free(queue);
    }
}

static struct pending_process *process_of(struct pending_commands *pending,
                                          const struct event *event)
{
    struct pending_process *process = map_get(&pending->processes, event->owner.process);

    if (!process) {
        map_set(&pending->processes, event->owner.process, process = xzalloc(sizeof *process));
        *process = (struct pending_process){
            .number = event->owner.process, .pid = event->owner.pid, .oldest_ended = UINT64_MAX};
    }
    return process;
}

/* A new process that has an old one's pid replaces it: there was an exec, or the pid was reused. */
static void add_process(struct pending_commands *pending, const struct event *event)
{
    struct pending_process *replaced = NULL;

    map_for_each (slot, &pending->processes) {
        struct pending_process *process = slot->value;

        if (process->pid == event->owner.pid && process->number != event->owner.process)
            replaced = process;
    }
    if (replaced)
        pending_forget_process(pending, replaced);
}

static bool is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static void add_device(struct pending_commands *pending, const struct event *event)
{
    struct pending_process *process = process_of(pending, event);
    const char *platform = span_string(named_bytes(event, "platform"));
    bool is_eager = is_among(event_api(event)->eager_platforms, platform);

    process->has_eager_device |= is_eager;
    process->has_other_device |= !is_eager;
    process->reports_ends_late |= is_among(event_api(event)->lazy_platforms, platform);
}

static struct pending_queue *make_queue(struct pending_commands *pending,
                                        const struct event *command)
{
    struct pending_queue *queue = pending_queue_of(pending, command);

    if (queue)
        return queue;

    struct pending_process *process = process_of(pending, command);

    queue = xzalloc(sizeof *queue);
    *queue = (struct pending_queue){
        .process = process,
        .next = process->queues,
        .key = queue_key(command, (int64_t)named_number(command, "queue")),
    };
    map_set(&pending->queues, queue->key, process->queues = queue);
    return queue;
}

static void await(struct pending_queue *queue, uint64_t id)
{
    queue->flushed = max_u64(queue->flushed, id);
    queue->awaited = max_u64(queue->awaited, id);
}

static void add_host_wait(struct pending_commands *pending, const struct event *event, uint64_t id)
{
    struct span waits = named_bytes(event, "waits");

    if (!waits.size)
        await(make_queue(pending, event), id);
    for (size_t i = 0; i < waits.size / sizeof id; i++) {
        const struct pending_command *awaited = map_get(&pending->by_id, wait_at(waits, i));

        if (awaited)
            await(awaited->queue, awaited->id);
    }
}

static enum command_kind kind_of(const struct event *event)
{
    return event_is(event, &command_schema) ? (enum command_kind)named_number(event, "kind")
                                            : COMMAND_OTHER;
}

/* Inserts the command into its queue after `previous`, or at the front if that is NULL. */
static struct pending_command *insert_command(struct pending_commands *pending,
                                              struct pending_queue *queue,
                                              struct pending_command *previous,
                                              const struct event *event)
{
    struct pending_command *command = xzalloc(sizeof *command + event_copy_size(event));
    struct pending_command **link = previous ? &previous->next : &queue->first;
    enum command_kind kind = kind_of(event);

    *command = (struct pending_command){.previous = previous,
                                        .next = *link,
                                        .queue = queue,
                                        .id = named_number(event, "command"),
                                        .flags = (uint16_t)named_number(event, "flags"),
                                        .kind = kind,
                                        .is_launch = event_is(event, &launch_schema),
                                        .does_work = !event_is(event, &command_schema) ||
                                                     kind == COMMAND_BATCH};
    event_copy(&command->event, event, command + 1);
    *(command->next ? &command->next->previous : &queue->last) = *link = command;
    map_set(&pending->by_id, command->id, command);
    if (command->flags & COMMAND_BLOCKING)
        await(queue, command->id);
    return command;
}

static void add_command(struct pending_commands *pending, const struct event *event)
{
    const struct operation *call = map_get(&pending->joiner->calls, thread_key(event));
    uint64_t id = named_number(event, "command");
    uint16_t flags = (uint16_t)named_number(event, "flags");

    if (flags & COMMAND_IN_BATCH) {
        struct pending_command *batch = call ? map_get(&pending->by_id, call->id) : NULL;

        if (batch)
            batch->is_launch = true;
        return;
    }
    if (kind_of(event) == COMMAND_HOST_WAIT) {
        add_host_wait(pending, event, id);
        return;
    }
    if ((flags & COMMAND_INTO_GRAPH) || map_get(&pending->by_id, id))
        return;

    struct pending_queue *queue = make_queue(pending, event);

    /* Of two calls that overlap, either may get to the runtime first. */
    if (queue->last && !queue->last->returned_at &&
        !api_of_command(flags)->rules.keeps_call_order &&
        queue->last->event.time >= pending->lost_at)
        queue->last->has_unknown_position = true;
    insert_command(pending, queue, queue->last, event)->function =
        call && call->entry ? call->entry->format->function : NULL;
}

static void add_end(struct pending_commands *pending, const struct event *event)
{
    uint64_t id = named_number(event, "command");
    struct pending_command *command = map_get(&pending->by_id, id);
    struct pending_process *process = process_of(pending, event);

    process->oldest_ended = min_u64(process->oldest_ended, id);
    pending->ended[id % REMEMBERED_ENDS] = id;
    if (!command)
        return;
    if (!(command->flags & COMMAND_OUT_OF_ORDER)) {
        /* Unwatched commands report no end, but those just ahead of this one must have ended. */
        for (struct pending_command *ahead;
             (ahead = command->previous) && (ahead->flags & COMMAND_UNWATCHED); command = ahead)
            mark_ended(pending, command);
    }
    mark_ended(pending, command);
}

/* Ends the commands that a wait for the whole queue, which began at `time`, has covered. */
static void empty_queue(struct pending_commands *pending, struct pending_queue *queue,
                        uint64_t time)
{
    for (struct pending_command *command = queue->first, *next; command; command = next) {
        next = command->next;
        /*
         * The legacy streams of all CUDA contexts share one number, so the wait may have been for
         * another stream. There it ends only the commands that report no end of their own.
         */
        if (command->returned_at && command->returned_at <= time &&
            (!api_of_command(command->flags)->rules.has_implicit_order ||
             (command->flags & COMMAND_UNWATCHED)))
            mark_ended(pending, command);
    }
}

static void end_host_wait(struct pending_commands *pending, const struct event *wait)
{
    bool is_for_all = (int64_t)named_number(wait, "queue") == OBJECT_NONE;
    struct pending_queue *named = pending_queue_of(pending, wait);

    if (named_bytes(wait, "waits").size)
        return;
    if (!is_for_all && named)
        empty_queue(pending, named, wait->time);
    for (struct pending_queue *queue = process_of(pending, wait)->queues; is_for_all && queue;
         queue = queue->next)
        empty_queue(pending, queue, wait->time);
}

/* In CUDA, flyrec polls for completions when a command is queued, and in waits and queries. */
static bool polls_for_ends(const struct operation *call, bool has_failed)
{
    if (call->command)
        return !has_failed && api_of_command(call->flags)->rules.completions_are_polled &&
               !(call->flags & COMMAND_UNWATCHED);
    return format_has_flag(call->entry->format, CALL_POLLS);
}

static void end_call(struct pending_commands *pending, const struct event *exit)
{
    const struct operation *call = map_get(&pending->joiner->calls, thread_key(exit));
    bool has_failed = exit_status(exit->format, exit->payload) != 0;

    while (call && call->entry && call->entry->format->function_hash != exit->format->function_hash)
        call = call->outer;
    if (!call)
        return;
    if (call->entry && polls_for_ends(call, has_failed))
        process_of(pending, exit)->polled_at = call->entry->time;
    if (!call->command)
        return;

    struct pending_command *command = map_get(&pending->by_id, call->id);

    if (command && (has_failed || (command->flags & COMMAND_BLOCKING)))
        mark_ended(pending, command);
    else if (command)
        command->returned_at = exit->time;
    else if (!has_failed && kind_of(call->command) == COMMAND_HOST_WAIT)
        end_host_wait(pending, call->command);
}

static void begin_call(struct pending_commands *pending, const struct event *entry)
{
    if (format_has_flag(entry->format, CALL_SETS_USER_EVENT) &&
        (int64_t)named_number(entry, "execution_status") <= 0) {
        uint64_t id = named_number(entry, "event");

        pending->ended[id % REMEMBERED_ENDS] = id;
    }
}

void pending_note_loss(struct pending_commands *pending, uint64_t time)
{
    pending->lost_at = max_u64(pending->lost_at, time);
}

void pending_feed_loss(struct pending_commands *pending, const struct event *event)
{
    /* Channels and the Linux kernel have rings of their own, which hold no commands. */
    if (event->format->role != FORMAT_POINT && !event_is_foreign(event))
        pending_note_loss(pending, event->time + 1);
}

static bool is_command(const struct event *event)
{
    return event_is(event, &launch_schema) || event_is(event, &transfer_schema) ||
           event_is(event, &command_schema);
}

void pending_feed(struct pending_commands *pending, const struct event *event)
{
    const struct event_type *schema = event->format->schema;

    if (event->format->role == FORMAT_CALL_ENTRY)
        begin_call(pending, event);
    else if (event->format->role == FORMAT_CALL_EXIT)
        end_call(pending, event);
    else if (is_command(event))
        add_command(pending, event);
    else if (schema == &complete_schema)
        add_end(pending, event);
    else if (schema == &device_schema)
        add_device(pending, event);
    else if (schema == &process_schema)
        add_process(pending, event);
}

static struct pending_command *restore(struct pending_commands *pending, const struct event *event,
                                       uint64_t id)
{
    struct pending_queue *queue = make_queue(pending, event);
    struct pending_command *previous = NULL;

    for (struct pending_command *other = queue->first; other && other->id < id; other = other->next)
        previous = other;

    struct pending_command *command = insert_command(pending, queue, previous, event);

    /* The events of a batch's launches were lost, so assume that it has some. */
    command->is_launch |= command->kind == COMMAND_BATCH;
    return command;
}

static void read_slot(struct pending_commands *pending, const struct scoreboard_slot *slot)
{
    struct event event;

    if (!saved_events_next(&slot->saved, pending->formats, &(size_t){0}, &event))
        return;
    if (event_is(&event, &create_schema))
        map_set(&pending->host_events, slot->id, pending);
    if (!is_command(&event) || event.time >= pending->lost_at ||
        named_number(&event, "command") != slot->id)
        return;

    struct pending_command *command = map_get(&pending->by_id, slot->id);

    (command ? command : restore(pending, &event, slot->id))->listed_at = pending->scoreboard_reads;
}

static void read_flush(const struct pending_commands *pending, struct pending_queue *queue)
{
    uint64_t key = scoreboard_queue_key(queue->process->number,
                                        (int64_t)named_number(&queue->first->event, "queue"));
    const struct scoreboard_flush *flush = &pending->scoreboard->flushes[key % SCOREBOARD_FLUSHES];
    /* Relaxed, as in in_flight_note_flush(). */
    uint64_t up_to = __atomic_load_n(&flush->up_to, __ATOMIC_RELAXED);

    if (__atomic_load_n(&flush->check, __ATOMIC_RELAXED) == (key ^ up_to))
        queue->flushed = max_u64(queue->flushed, up_to);
}

/*
 * Removes the commands from before the loss that the scoreboard lacks. They have ended, unless the
 * scoreboard is full, in which case they may be listed later.
 */
static void drop_unlisted(struct pending_commands *pending, struct pending_queue *queue)
{
    for (struct pending_command *command = queue->first, *next;
         command && command->event.time < pending->lost_at; command = next) {
        next = command->next;
        if (command->listed_at != pending->scoreboard_reads) {
            queue->process->oldest_ended = min_u64(queue->process->oldest_ended, command->id);
            (pending->is_scoreboard_full ? remove_command : mark_ended)(pending, command);
        } else if (!command->returned_at && !map_get(&pending->joiner->commands, command->id)) {
            command->returned_at = pending->lost_at;
        }
    }
}

void pending_read_scoreboard(struct pending_commands *pending)
{
    const struct scoreboard *scoreboard = pending->scoreboard;
    /* Both loads are relaxed: they are counters, and publish no other data. */
    uint64_t unlisted_ends = __atomic_load_n(&scoreboard->unlisted_ends, __ATOMIC_RELAXED);
    struct scoreboard_slot slot;

    pending->is_scoreboard_full =
        __atomic_load_n(&scoreboard->slots_used, __ATOMIC_RELAXED) >= SCOREBOARD_SLOTS;
    pending->scoreboard_reads++;
    map_free(&pending->host_events, NULL);
    for (size_t i = 0; i < SCOREBOARD_SLOTS; i++)
        if (scoreboard_read_slot(&scoreboard->slots[i], &slot))
            read_slot(pending, &slot);
    map_for_each (entry, &pending->queues) {
        struct pending_queue *queue = entry->value;

        /* A command that ended without being listed may have been ahead of any known one. */
        if (pending->lost_at && unlisted_ends != pending->unlisted_ends)
            queue->process->oldest_ended = 0;
        drop_unlisted(pending, queue);
        if (queue->first)
            read_flush(pending, queue);
    }
    pending->unlisted_ends = unlisted_ends;
}

bool pending_is_ready(struct pending_commands *pending, const struct pending_command *command)
{
    struct span waits = named_bytes(&command->event, "waits");
    bool knows_all = !pending->lacks_devices && !pending->is_scoreboard_full, is_ready = true;

    for (size_t i = 0; i < waits.size / sizeof(uint64_t); i++) {
        uint64_t id = wait_at(waits, i);
        const struct pending_command *awaited = map_get(&pending->by_id, id);

        if (awaited && command->id <= command->queue->awaited)
            await(awaited->queue, id);
        if (awaited || map_get(&pending->host_events, id) || (int64_t)id == OBJECT_UNKNOWN ||
            (!knows_all && pending->ended[id % REMEMBERED_ENDS] != id))
            is_ready = false;
    }
    return is_ready;
}

void pending_skip_markers(struct pending_commands *pending, struct pending_queue *queue)
{
    for (struct pending_command *command = queue->first, *next; command; command = next) {
        if (!(command->flags & COMMAND_UNWATCHED) || !command->returned_at || command->does_work ||
            !pending_is_ready(pending, command))
            return;
        next = command->next;
        mark_ended(pending, command);
    }
}

void pending_free(struct pending_commands *pending)
{
    map_free(&pending->by_id, free);
    map_free(&pending->queues, free);
    map_free(&pending->processes, free);
    map_free(&pending->host_events, NULL);
}
