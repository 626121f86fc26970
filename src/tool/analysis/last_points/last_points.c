// SPDX-License-Identifier: MIT
#include "tool/analysis/last_points/last_points.h"

#include "util/alloc.h"

#include <stdlib.h>

static void free_launch(void *launch)
{
    map_free(&((struct open_launch *)launch)->items, free);
    free(launch);
}

static void end_launch(struct last_points *points, const struct event *event)
{
    struct device_end_event end;

    event_decode(event, &end);

    struct open_launch *launch = map_get(&points->launches, end.command);

    if (!launch)
        return;
    points->items -= launch->items.count;
    map_set(&points->launches, end.command, NULL);
    free_launch(launch);
}

static void add_point(struct last_points *points, const struct event *event)
{
    struct device_origin origin = event_origin(event);
    struct open_launch *launch = map_get(&points->launches, origin.command);
    uint64_t key = ((uint64_t)origin.item[1] << 32 | origin.item[0]) ^ origin.item[2] * HASH_START;

    if (!origin.command || event->format->min_size > DEVICE_PAYLOAD_MAX ||
        event->format->span_count || (!launch && points->items == LAST_POINTS_MAX_ITEMS))
        return;
    if (!launch) {
        launch = xzalloc(sizeof *launch);
        *launch = (struct open_launch){origin, points->dropped};
        map_set(&points->launches, origin.command, launch);
    }

    struct last_point *last = map_get(&launch->items, key);

    if (!last && points->items < LAST_POINTS_MAX_ITEMS) {
        map_set(&launch->items, key, last = xrealloc(NULL, sizeof *last));
        points->items++;
    }
    launch->has_more_items |= !last;
    if (last) {
        last->event = *event;
        last->event.payload = memcpy(last->payload, event->payload, event->format->min_size);
    }
}

static void start(void *state, struct reader *reader)
{
    ((struct last_points *)state)->lacks_ends =
        reader->trace && metadata_has(&reader->trace->metadata, META_PAST_CAP);
}

static void add_event(void *state, struct reader *reader, const struct event *event)
{
    struct last_points *points = state;

    (void)reader;
    if (LIKELY(!event_is_from_device(event)))
        return;
    points->dropped += event->lost;
    if (format_is_device_point(event->format) && !points->lacks_ends)
        add_point(points, event);
    else if (event_is(event, &device_end_schema))
        end_launch(points, event);
}

/* A launch that began in the scope may end outside it. */
static void add_event_outside(void *points, struct reader *reader, const struct event *event)
{
    if (!format_is_device_point(event->format))
        add_event(points, reader, event);
}

static int by_command(const void *a, const void *b)
{
    return (*(struct open_launch *const *)a)->origin.command <
                   (*(struct open_launch *const *)b)->origin.command
               ? -1
               : 1;
}

static int by_item(const void *a, const void *b)
{
    return device_items_compare(event_origin(&(*(struct last_point *const *)a)->event).item,
                                event_origin(&(*(struct last_point *const *)b)->event).item);
}

struct open_launch **last_points_launches(const struct last_points *points)
{
    return map_sorted_values(&points->launches, by_command);
}

struct last_point **last_points_of(const struct open_launch *launch)
{
    return map_sorted_values(&launch->items, by_item);
}

static void free_points(void *points)
{
    map_free(&((struct last_points *)points)->launches, free_launch);
}

const struct analysis last_points_analysis = {
    .state_size = sizeof(struct last_points),
    .start = start,
    .event = add_event,
    .event_outside = add_event_outside,
    .print = last_points_print,
    .free = free_points,
};
