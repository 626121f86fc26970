// SPDX-License-Identifier: MIT
#include "tool/analysis/last_points/last_points.h"

#include "tool/format/device_point.h"
#include "tool/format/line_parts.h"
#include "tool/reader/process_ranks.h"
#include "tool/reader/reader.h"
#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LINES 256        /* of one launch; its other work-items are counted by trace point */
#define MAX_ITEMS (1u << 18) /* in all launches together */

struct last_point {
    struct event event;
    uint8_t payload[DEVICE_PAYLOAD_MAX];
};

struct running_launch {
    struct device_origin origin; /* of its first point */
    uint64_t dropped_before;
    int64_t rank;
    bool has_more_items;
    struct map items;
};

struct last_points {
    struct map launches; /* by command */
    struct process_ranks ranks;
    size_t items;
    uint64_t dropped;
    bool lacks_ends; /* a size cap cut the trace short, so any launch may have ended */
};

static void free_launch(void *launch)
{
    map_free(&((struct running_launch *)launch)->items, free);
    free(launch);
}

static void end_launch(struct last_points *points, const struct event *event)
{
    struct device_end_event end;

    event_decode(event, &end);

    struct running_launch *launch = map_get(&points->launches, end.command);

    if (!launch)
        return;
    points->items -= launch->items.count;
    map_set(&points->launches, end.command, NULL);
    free_launch(launch);
}

static void add_point(struct last_points *points, const struct catalog *catalog,
                      const struct event *event)
{
    struct device_origin origin = event_origin(event);
    struct running_launch *launch = map_get(&points->launches, origin.command);
    uint64_t key = ((uint64_t)origin.item[1] << 32 | origin.item[0]) ^ origin.item[2] * HASH_START;

    if (!origin.command || event->format->min_size > DEVICE_PAYLOAD_MAX ||
        event->format->span_count || (!launch && points->items == MAX_ITEMS))
        return;
    if (!launch) {
        launch = xzalloc(sizeof *launch);
        *launch =
            (struct running_launch){.origin = origin,
                                    .dropped_before = points->dropped,
                                    .rank = process_ranks_find(&points->ranks, catalog, event)};
        map_set(&points->launches, origin.command, launch);
    }

    struct last_point *last = map_get(&launch->items, key);

    if (!last && points->items < MAX_ITEMS) {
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

    if (LIKELY(!event_is_from_device(event)))
        return;
    points->dropped += event->lost;
    if (format_is_device_point(event->format) && !points->lacks_ends)
        add_point(points, &reader->catalog, event);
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
    const struct running_launch *first = *(void *const *)a, *second = *(void *const *)b;

    return first->origin.command < second->origin.command ? -1 : 1;
}

static int by_item(const void *a, const void *b)
{
    return device_items_compare(event_origin(&(*(struct last_point *const *)a)->event).item,
                                event_origin(&(*(struct last_point *const *)b)->event).item);
}

/* Whether `next` is from the following work-item, with the same trace point and values. */
static bool continues(const struct event *last, const struct event *next)
{
    const size_t values = sizeof(struct common_fields) + sizeof(struct device_origin);
    struct device_origin a = event_origin(last), b = event_origin(next);

    a.item[0]++;
    return last->format == next->format && device_items_compare(a.item, b.item) == 0 &&
           memcmp(last->payload + values, next->payload + values,
                  last->format->min_size - values) == 0;
}

/* Returns how many work-items the line stands for. */
static size_t print_run(struct printer *printer, struct last_point **items, size_t count,
                        struct text *scratch)
{
    size_t run = 1;

    while (run < count && continues(&items[run - 1]->event, &items[run]->event))
        run++;
    text_add(&printer->text, run > 1 ? INDENT "items " : INDENT "item ");
    render_item(&printer->text, event_origin(&items[0]->event).item);
    if (run > 1) {
        text_add(&printer->text, " to ");
        render_item(&printer->text, event_origin(&items[run - 1]->event).item);
    }
    text_add(&printer->text, ": ");
    render_device_message(printer, &items[0]->event, true, scratch);
    text_add_char(&printer->text, '\n');
    return run;
}

/* Prints a line for each trace point. Each entry of `items` is set to NULL once it is counted. */
static void print_by_point(struct printer *printer, struct last_point **items, size_t count,
                           struct text *scratch)
{
    for (size_t first = 0; first < count; first++) {
        const struct last_point *example = items[first];
        size_t alike = 0;

        if (!example)
            continue;
        for (size_t i = first; i < count; i++) {
            if (items[i] && items[i]->event.format == example->event.format) {
                items[i] = NULL;
                alike++;
            }
        }
        text_printf(&printer->text, INDENT "%zu more, such as item ", alike);
        render_item(&printer->text, event_origin(&example->event).item);
        text_add(&printer->text, ": ");
        render_device_message(printer, &example->event, true, scratch);
        text_add_char(&printer->text, '\n');
    }
}

static void print_launch(struct printer *printer, const struct running_launch *launch,
                         uint64_t dropped, const struct catalog *catalog)
{
    struct last_point **items = map_sorted_values(&launch->items, by_item);
    size_t count = launch->items.count, done = 0;
    struct text scratch = {0};

    printer_colour(printer, COLOUR_WARNING);
    render_device_launch(&printer->text, catalog, &launch->origin);
    text_add(&printer->text, " has not ended; the last trace point of each work-item:\n");
    printer_colour(printer, COLOUR_NONE);
    for (size_t lines = 0; done < count && lines < MAX_LINES; lines++)
        done += print_run(printer, items + done, count - done, &scratch);
    print_by_point(printer, items + done, count - done, &scratch);
    if (launch->has_more_items)
        text_add(&printer->text,
                 INDENT "there are more work-items than flyrec follows; --items picks some\n");
    if (dropped)
        text_printf(&printer->text,
                    "%s%" PRIu64 " record%s dropped meanwhile, so a work-item may be further on\n",
                    INDENT, dropped, dropped == 1 ? " was" : "s were");
    text_free(&scratch);
    free(items);
}

static void print(void *state, struct reader *reader, struct printer *printer)
{
    const struct last_points *points = state;
    struct running_launch **launches = map_sorted_values(&points->launches, by_command);
    int64_t usual_rank = printer_rank(printer);

    for (size_t i = 0; i < points->launches.count; i++) {
        printer_set_rank(printer, launches[i]->rank == NO_RANK ? usual_rank : launches[i]->rank);
        print_launch(printer, launches[i], points->dropped - launches[i]->dropped_before,
                     &reader->catalog);
        printer_pause(printer);
    }
    printer_set_rank(printer, usual_rank);
    free(launches);
}

static void free_points(void *points)
{
    map_free(&((struct last_points *)points)->launches, free_launch);
    process_ranks_free(&((struct last_points *)points)->ranks);
}

const struct analysis last_points_analysis = {
    .state_size = sizeof(struct last_points),
    .start = start,
    .event = add_event,
    .event_outside = add_event_outside,
    .print = print,
    .free = free_points,
};
