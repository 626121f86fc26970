// SPDX-License-Identifier: MIT
#include "model/hang_watch.h"

#include "model/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

struct head {
    const struct operation *operation; /* valid during hang_watch_find(), or NULL */
    uint64_t id;
    uint64_t since;
};

/* CUDA's streams also wait for each other in ways that no command shows, so they count as one. */
static uint64_t queue_key(const struct operation *operation)
{
    uint64_t queue =
        operation->flags & COMMAND_OF_CUDA ? UINT32_MAX : named_number(operation->command, "queue");

    return object_key(operation->command, (int64_t)queue);
}

static bool is_call_of(const struct event *event, const char *function)
{
    return event && event->format->role == FORMAT_CALL_ENTRY &&
           strcmp(event->format->function, function) == 0;
}

static void note_user_event(struct hang_watch *watch, const struct event *event)
{
    if (is_call_of(event, "clSetUserEventStatus"))
        map_set(&watch->unset_user_events, named_number(event, "event"), NULL);
    if (!event_is(event, &create_schema))
        return;
    map_for_each (slot, &watch->joiner->calls) {
        const struct event *entry = ((const struct operation *)slot->value)->entry;

        if (is_call_of(entry, "clCreateUserEvent") && entry->owner.tid == event->owner.tid)
            map_set(&watch->unset_user_events, named_number(event, "object"), watch);
    }
}

void hang_watch_feed(struct hang_watch *watch, const struct event *event)
{
    /* The time is kept in place of a pointer. */
    if (event->format->role == FORMAT_CALL_EXIT)
        map_set(&watch->processes, event->owner.process, (void *)(uintptr_t)event->time);
    note_user_event(watch, event);
}

static bool holds_a_launch(const struct operation *operation)
{
    for (const struct part *part = operation->parts; part; part = part->next)
        if (event_is(&part->event, &launch_schema))
            return true;
    return false;
}

static bool is_waiting(const struct hang_watch *watch, const struct event *command)
{
    struct span waits = named_bytes(command, "waits");

    for (size_t at = 0; at + sizeof(uint64_t) <= waits.size; at += sizeof(uint64_t)) {
        uint64_t id = load_unsigned((const char *)waits.data + at, sizeof id);
        const struct operation *awaited = map_get(&watch->joiner->commands, id);

        if (map_get(&watch->unset_user_events, id) || (awaited && operation_awaits_end(awaited)))
            return true;
    }
    return false;
}

/* CUDA's ends are seen only during calls, so without one a launch may have ended long ago. */
static bool would_have_been_seen(const struct hang_watch *watch, uint32_t process, uint64_t after)
{
    map_for_each (slot, &watch->joiner->calls)
        if (thread_key_process(slot->key) == process)
            return true;
    return (uintptr_t)map_get(&watch->processes, process) > after;
}

/* In a queue without order, the others overtake it. */
static bool stands_aside(const struct hang_watch *watch, const struct operation *operation)
{
    const struct event *command = operation->command;

    return (operation->flags & COMMAND_OUT_OF_ORDER) && is_waiting(watch, command) &&
           !(event_is(command, &command_schema) &&
             named_number(command, "kind") == COMMAND_BARRIER);
}

static void find_heads(struct hang_watch *watch)
{
    map_for_each (slot, &watch->heads)
        ((struct head *)slot->value)->operation = NULL;
    map_for_each (slot, &watch->joiner->commands) {
        const struct operation *operation = slot->value;

        if (!operation_awaits_end(operation) ||
            watch->joiner->last_loss > operation->parts->index || stands_aside(watch, operation))
            continue;

        struct head *head = map_get(&watch->heads, queue_key(operation));

        if (!head)
            map_set(&watch->heads, queue_key(operation), head = xzalloc(sizeof *head));
        if (!head->operation || operation->id < head->operation->id)
            head->operation = operation;
    }
}

const struct operation *hang_watch_find(struct hang_watch *watch, uint64_t now, uint64_t limit_ns)
{
    const struct operation *oldest = NULL;

    find_heads(watch);
    map_for_each (slot, &watch->heads) {
        struct head *head = slot->value;
        const struct operation *operation = head->operation;

        if (!operation)
            continue;

        const struct event *command = operation->command;

        if (head->id != operation->id || is_waiting(watch, command))
            *head = (struct head){operation, operation->id, now};
        if (head->since + limit_ns <= now && holds_a_launch(operation) &&
            (!oldest || command->time < oldest->command->time) &&
            (!(operation->flags & COMMAND_OF_CUDA) ||
             would_have_been_seen(watch, command->owner.process, head->since + limit_ns)))
            oldest = operation;
    }
    return oldest;
}

void hang_watch_free(struct hang_watch *watch)
{
    map_free(&watch->heads, free);
    map_free(&watch->unset_user_events, NULL);
    map_free(&watch->processes, NULL);
}
