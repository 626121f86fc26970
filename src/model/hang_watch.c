// SPDX-License-Identifier: MIT
#include "model/hang_watch.h"

#include "tracedat/device_format.h"

static uint64_t queue_key(const struct event *command)
{
    const struct field *queue = format_field(command->format, "queue");

    return (uint64_t)command->owner.process << 40 ^ (queue ? event_number(command, queue) : 0);
}

static void ignore(void *context, const struct operation *operation)
{
    (void)context;
    (void)operation;
}

/* The times are kept in place of pointers. */
void hang_watch_feed(struct hang_watch *watch, const struct event *event)
{
    struct complete_event end;

    if (event_is(event, &complete_schema)) {
        event_decode(event, &end);

        const struct operation *ended = map_get(&watch->joiner.commands, end.command);

        if (ended)
            map_set(&watch->queues, queue_key(ended->command), (void *)(uintptr_t)event->time);
    } else if (event->format->role == FORMAT_CALL_EXIT) {
        map_set(&watch->processes, event->owner.process, (void *)(uintptr_t)event->time);
    }
    watch->joiner.deliver = ignore;
    if (!format_is_device_point(event->format))
        joiner_feed(&watch->joiner, event);
}

static bool holds_a_launch(const struct operation *operation)
{
    for (const struct part *part = operation->parts; part; part = part->next)
        if (event_is(&part->event, &launch_schema))
            return true;
    return false;
}

/* CUDA's ends are seen only during calls, so without one a launch may have ended long ago. */
static bool would_have_been_seen(const struct hang_watch *watch, uint32_t process, uint64_t after)
{
    map_for_each (slot, &watch->joiner.calls)
        if (slot->key >> 32 == process)
            return true;
    return (uintptr_t)map_get(&watch->processes, process) > after;
}

const struct event *hang_watch_find(const struct hang_watch *watch, uint64_t now, uint64_t limit_ns)
{
    const struct event *oldest = NULL;

    map_for_each (slot, &watch->joiner.commands) {
        const struct operation *operation = slot->value;
        const struct event *command = operation->command;

        if (!operation_awaits_end(operation) || command->time + limit_ns > now ||
            watch->joiner.last_loss > operation->parts->index || !holds_a_launch(operation))
            continue;

        uint64_t due =
            max_u64(command->time, (uintptr_t)map_get(&watch->queues, queue_key(command))) +
            limit_ns;

        if (due <= now && (!oldest || command->time < oldest->time) &&
            (!(operation->flags & COMMAND_OF_CUDA) ||
             would_have_been_seen(watch, command->owner.process, due)))
            oldest = command;
    }
    return oldest;
}

void hang_watch_free(struct hang_watch *watch)
{
    watch->joiner.deliver = ignore;
    joiner_finish(&watch->joiner);
    map_free(&watch->queues, NULL);
    map_free(&watch->processes, NULL);
}
