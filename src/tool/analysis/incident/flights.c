// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/flights.h"

#include "tool/analysis/incident/excerpt.h"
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

struct flight_queue *flights_queue_of(const struct flights *flights, const struct event *command)
{
    return map_get(&flights->queues, queue_key(command, (int64_t)named_number(command, "queue")));
}

static void remove_flight(struct flights *flights, struct flight *flight)
{
    struct flight_queue *queue = flight->queue;

    *(flight->previous ? &flight->previous->next : &queue->first) = flight->next;
    *(flight->next ? &flight->next->previous : &queue->last) = flight->previous;
    map_set(&flights->by_id, flight->id, NULL);
    free(flight);
}

static void land(struct flights *flights, struct flight *flight)
{
    flights->ended[flight->id % FLIGHTS_REMEMBERED_ENDS] = flight->id;
    remove_flight(flights, flight);
}

void flights_forget_process(struct flights *flights, struct flight_process *process)
{
    for (struct flight_queue *queue; (queue = process->queues); free(queue)) {
        process->queues = queue->next;
        for (struct flight *flight = queue->first, *next; flight; flight = next) {
            next = flight->next;
            remove_flight(flights, flight);
        }
        map_set(&flights->queues, queue->key, NULL);
    }
    map_set(&flights->processes, process->number, NULL);
    free(process);
}

void flights_forget_idle_queues(struct flights *flights, struct flight_process *process)
{
    for (struct flight_queue **link = &process->queues, *queue; (queue = *link);) {
        if (queue->first) {
            link = &queue->next;
            continue;
        }
        *link = queue->next;
        map_set(&flights->queues, queue->key, NULL);
        free(queue);
    }
}

static struct flight_process *process_of(struct flights *flights, const struct event *event)
{
    struct flight_process *process = map_get(&flights->processes, event->owner.process);

    if (!process) {
        map_set(&flights->processes, event->owner.process, process = xzalloc(sizeof *process));
        *process = (struct flight_process){
            .number = event->owner.process, .pid = event->owner.pid, .oldest_ended = UINT64_MAX};
    }
    return process;
}

/* A new process with an old one's pid has taken its place, by an exec or by the pid's reuse. */
static void add_process(struct flights *flights, const struct event *event)
{
    struct flight_process *replaced = NULL;

    map_for_each (slot, &flights->processes) {
        struct flight_process *process = slot->value;

        if (process->pid == event->owner.pid && process->number != event->owner.process)
            replaced = process;
    }
    if (replaced)
        flights_forget_process(flights, replaced);
}

static bool is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static void add_device(struct flights *flights, const struct event *event)
{
    struct flight_process *process = process_of(flights, event);
    const char *platform = span_string(named_bytes(event, "platform"));
    bool is_eager = is_among(event_api(event)->eager_platforms, platform);

    process->has_eager_device |= is_eager;
    process->has_other_device |= !is_eager;
    process->reports_ends_late |= is_among(event_api(event)->lazy_platforms, platform);
}

static struct flight_queue *make_queue(struct flights *flights, const struct event *command)
{
    struct flight_queue *queue = flights_queue_of(flights, command);

    if (queue)
        return queue;

    struct flight_process *process = process_of(flights, command);

    queue = xzalloc(sizeof *queue);
    *queue = (struct flight_queue){
        .process = process,
        .next = process->queues,
        .key = queue_key(command, (int64_t)named_number(command, "queue")),
    };
    map_set(&flights->queues, queue->key, process->queues = queue);
    return queue;
}

static void await(struct flight_queue *queue, uint64_t id)
{
    queue->flushed = max_u64(queue->flushed, id);
    queue->awaited = max_u64(queue->awaited, id);
}

static void add_host_wait(struct flights *flights, const struct event *event, uint64_t id)
{
    struct span waits = named_bytes(event, "waits");

    if (!waits.size)
        await(make_queue(flights, event), id);
    for (size_t i = 0; i < waits.size / sizeof id; i++) {
        const struct flight *awaited = map_get(&flights->by_id, wait_at(waits, i));

        if (awaited)
            await(awaited->queue, awaited->id);
    }
}

static enum command_kind kind_of(const struct event *event)
{
    return event_is(event, &command_schema) ? (enum command_kind)named_number(event, "kind")
                                            : COMMAND_OTHER;
}

/* Puts it into its queue behind `previous`, or first if that is NULL. */
static struct flight *add_flight(struct flights *flights, struct flight_queue *queue,
                                 struct flight *previous, const struct event *event)
{
    struct flight *flight = xzalloc(sizeof *flight + event_copy_size(event));
    struct flight **link = previous ? &previous->next : &queue->first;
    enum command_kind kind = kind_of(event);

    *flight =
        (struct flight){.previous = previous,
                        .next = *link,
                        .queue = queue,
                        .id = named_number(event, "command"),
                        .flags = (uint16_t)named_number(event, "flags"),
                        .kind = kind,
                        .is_launch = event_is(event, &launch_schema),
                        .does_work = !event_is(event, &command_schema) || kind == COMMAND_BATCH};
    event_copy(&flight->command, event, flight + 1);
    *(flight->next ? &flight->next->previous : &queue->last) = *link = flight;
    map_set(&flights->by_id, flight->id, flight);
    if (flight->flags & COMMAND_BLOCKING)
        await(queue, flight->id);
    return flight;
}

static void add_command(struct flights *flights, const struct event *event)
{
    const struct operation *call = map_get(&flights->joiner->calls, thread_key(event));
    uint64_t id = named_number(event, "command");
    uint16_t flags = (uint16_t)named_number(event, "flags");

    if (flags & COMMAND_IN_BATCH) {
        struct flight *batch = call ? map_get(&flights->by_id, call->id) : NULL;

        if (batch)
            batch->is_launch = true;
        return;
    }
    if (kind_of(event) == COMMAND_HOST_WAIT) {
        add_host_wait(flights, event, id);
        return;
    }
    if ((flags & COMMAND_INTO_GRAPH) || map_get(&flights->by_id, id))
        return;

    struct flight_queue *queue = make_queue(flights, event);

    /* Of two calls that overlap, either may get to the runtime first. */
    if (queue->last && !queue->last->returned_at &&
        !api_of_command(flags)->rules.keeps_call_order &&
        queue->last->command.time >= flights->lost_at)
        queue->last->is_unplaced = true;
    add_flight(flights, queue, queue->last, event)->function =
        call && call->entry ? call->entry->format->function : NULL;
}

static void add_end(struct flights *flights, const struct event *event)
{
    uint64_t id = named_number(event, "command");
    struct flight *flight = map_get(&flights->by_id, id);
    struct flight_process *process = process_of(flights, event);

    process->oldest_ended = min_u64(process->oldest_ended, id);
    flights->ended[id % FLIGHTS_REMEMBERED_ENDS] = id;
    if (!flight)
        return;
    if (!(flight->flags & COMMAND_OUT_OF_ORDER)) {
        /* No other sign will come of the end of the unwatched ones ahead of it. */
        for (struct flight *ahead; (ahead = flight->previous) && (ahead->flags & COMMAND_UNWATCHED);
             flight = ahead)
            land(flights, flight);
    }
    land(flights, flight);
}

/* After a wait for a whole queue, which began at `time`. */
static void empty_queue(struct flights *flights, struct flight_queue *queue, uint64_t time)
{
    for (struct flight *flight = queue->first, *next; flight; flight = next) {
        next = flight->next;
        /* All of CUDA's contexts have one number for their legacy streams. */
        if (flight->returned_at && flight->returned_at <= time &&
            (!api_of_command(flight->flags)->rules.has_implicit_order ||
             (flight->flags & COMMAND_UNWATCHED)))
            land(flights, flight);
    }
}

static void end_host_wait(struct flights *flights, const struct event *wait)
{
    bool is_for_all = (int64_t)named_number(wait, "queue") == OBJECT_NONE;
    struct flight_queue *named = flights_queue_of(flights, wait);

    if (named_bytes(wait, "waits").size)
        return;
    if (!is_for_all && named)
        empty_queue(flights, named, wait->time);
    for (struct flight_queue *queue = process_of(flights, wait)->queues; is_for_all && queue;
         queue = queue->next)
        empty_queue(flights, queue, wait->time);
}

/* In CUDA, ends are looked for when a command is queued, and in waits and queries for them. */
static bool polls_for_ends(const struct operation *call, bool has_failed)
{
    if (call->command)
        return !has_failed && api_of_command(call->flags)->rules.completions_are_polled &&
               !(call->flags & COMMAND_UNWATCHED);
    return format_has_flag(call->entry->format, CALL_POLLS);
}

static void end_call(struct flights *flights, const struct event *exit)
{
    const struct operation *call = map_get(&flights->joiner->calls, thread_key(exit));
    bool has_failed = exit_status(exit->format, exit->payload) != 0;

    while (call && call->entry && call->entry->format->function_hash != exit->format->function_hash)
        call = call->outer;
    if (!call)
        return;
    if (call->entry && polls_for_ends(call, has_failed))
        process_of(flights, exit)->polled_at = call->entry->time;
    if (!call->command)
        return;

    struct flight *flight = map_get(&flights->by_id, call->id);

    if (flight && (has_failed || (flight->flags & COMMAND_BLOCKING)))
        land(flights, flight);
    else if (flight)
        flight->returned_at = exit->time;
    else if (!has_failed && event_is(call->command, &command_schema) &&
             named_number(call->command, "kind") == COMMAND_HOST_WAIT)
        end_host_wait(flights, call->command);
}

static void begin_call(struct flights *flights, const struct event *entry)
{
    if (format_has_flag(entry->format, CALL_SETS_USER_EVENT) &&
        (int64_t)named_number(entry, "execution_status") <= 0) {
        uint64_t id = named_number(entry, "event");

        flights->ended[id % FLIGHTS_REMEMBERED_ENDS] = id;
    }
}

void flights_note_loss(struct flights *flights, uint64_t time)
{
    flights->lost_at = max_u64(flights->lost_at, time);
}

void flights_feed_loss(struct flights *flights, const struct event *event)
{
    /* Channels and kernels have rings of their own, which hold no commands. */
    if (event->format->role != FORMAT_POINT && !event_is_foreign(event))
        flights_note_loss(flights, event->time + 1);
}

static bool is_command(const struct event *event)
{
    return event_is(event, &launch_schema) || event_is(event, &transfer_schema) ||
           event_is(event, &command_schema);
}

void flights_feed(struct flights *flights, const struct event *event)
{
    const struct event_type *schema = event->format->schema;

    if (event->format->role == FORMAT_CALL_ENTRY)
        begin_call(flights, event);
    else if (event->format->role == FORMAT_CALL_EXIT)
        end_call(flights, event);
    else if (is_command(event))
        add_command(flights, event);
    else if (schema == &complete_schema)
        add_end(flights, event);
    else if (schema == &device_schema)
        add_device(flights, event);
    else if (schema == &process_schema)
        add_process(flights, event);
}

static struct flight *restore(struct flights *flights, const struct event *event, uint64_t id)
{
    struct flight_queue *queue = make_queue(flights, event);
    struct flight *previous = NULL;

    for (struct flight *other = queue->first; other && other->id < id; other = other->next)
        previous = other;

    struct flight *flight = add_flight(flights, queue, previous, event);

    /* The launches in it were lost, so it may have some. */
    flight->is_launch |= flight->kind == COMMAND_BATCH;
    return flight;
}

static void read_slot(struct flights *flights, const struct scoreboard_slot *slot)
{
    struct event event;

    if (!excerpt_next(&slot->saved, flights->formats, &(size_t){0}, &event))
        return;
    if (event_is(&event, &create_schema))
        map_set(&flights->host_events, slot->id, flights);
    if (!is_command(&event) || event.time >= flights->lost_at ||
        named_number(&event, "command") != slot->id)
        return;

    struct flight *flight = map_get(&flights->by_id, slot->id);

    (flight ? flight : restore(flights, &event, slot->id))->listed_at = flights->consultations;
}

static void read_flush(const struct flights *flights, struct flight_queue *queue)
{
    uint64_t key = scoreboard_queue_key(queue->process->number,
                                        (int64_t)named_number(&queue->first->command, "queue"));
    const struct scoreboard_flush *flush = &flights->scoreboard->flushes[key % SCOREBOARD_FLUSHES];
    /* Relaxed, as in in_flight_note_flush(). */
    uint64_t up_to = __atomic_load_n(&flush->up_to, __ATOMIC_RELAXED);

    if (__atomic_load_n(&flush->check, __ATOMIC_RELAXED) == (key ^ up_to))
        queue->flushed = max_u64(queue->flushed, up_to);
}

/* Of the commands before the loss, those that the scoreboard lacks have ended, or will be listed.
 */
static void drop_unlisted(struct flights *flights, struct flight_queue *queue)
{
    for (struct flight *flight = queue->first, *next;
         flight && flight->command.time < flights->lost_at; flight = next) {
        next = flight->next;
        if (flight->listed_at != flights->consultations) {
            queue->process->oldest_ended = min_u64(queue->process->oldest_ended, flight->id);
            (flights->is_scoreboard_full ? remove_flight : land)(flights, flight);
        } else if (!flight->returned_at && !map_get(&flights->joiner->commands, flight->id)) {
            flight->returned_at = flights->lost_at;
        }
    }
}

void flights_consult(struct flights *flights)
{
    const struct scoreboard *scoreboard = flights->scoreboard;
    /* Relaxed, like the next: only the numbers matter. */
    uint64_t unlisted_ends = __atomic_load_n(&scoreboard->unlisted_ends, __ATOMIC_RELAXED);
    struct scoreboard_slot slot;

    flights->is_scoreboard_full =
        __atomic_load_n(&scoreboard->slots_used, __ATOMIC_RELAXED) >= SCOREBOARD_SLOTS;
    flights->consultations++;
    map_free(&flights->host_events, NULL);
    flights->host_events = (struct map){0};
    for (size_t i = 0; i < SCOREBOARD_SLOTS; i++)
        if (scoreboard_read_slot(&scoreboard->slots[i], &slot))
            read_slot(flights, &slot);
    map_for_each (entry, &flights->queues) {
        struct flight_queue *queue = entry->value;

        /* Any of those may have been ahead of what is known. */
        if (flights->lost_at && unlisted_ends != flights->unlisted_ends)
            queue->process->oldest_ended = 0;
        drop_unlisted(flights, queue);
        if (queue->first)
            read_flush(flights, queue);
    }
    flights->unlisted_ends = unlisted_ends;
}

bool flights_is_ready(struct flights *flights, const struct flight *flight)
{
    struct span waits = named_bytes(&flight->command, "waits");
    bool knows_all = !flights->lacks_devices && !flights->is_scoreboard_full, is_ready = true;

    for (size_t i = 0; i < waits.size / sizeof(uint64_t); i++) {
        uint64_t id = wait_at(waits, i);
        const struct flight *awaited = map_get(&flights->by_id, id);

        if (awaited && flight->id <= flight->queue->awaited)
            await(awaited->queue, id);
        if (awaited || map_get(&flights->host_events, id) || (int64_t)id == OBJECT_UNKNOWN ||
            (!knows_all && flights->ended[id % FLIGHTS_REMEMBERED_ENDS] != id))
            is_ready = false;
    }
    return is_ready;
}

void flights_pass_markers(struct flights *flights, struct flight_queue *queue)
{
    for (struct flight *flight = queue->first, *next; flight; flight = next) {
        if (!(flight->flags & COMMAND_UNWATCHED) || !flight->returned_at || flight->does_work ||
            !flights_is_ready(flights, flight))
            return;
        next = flight->next;
        land(flights, flight);
    }
}

void flights_free(struct flights *flights)
{
    map_free(&flights->by_id, free);
    map_free(&flights->queues, free);
    map_free(&flights->processes, free);
    map_free(&flights->host_events, NULL);
}
