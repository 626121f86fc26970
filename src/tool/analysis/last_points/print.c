// SPDX-License-Identifier: MIT
/* Prints where each launch that has not ended stands. */
#include "tool/analysis/last_points/last_points.h"
#include "tool/format/device_point.h"
#include "tool/format/line_parts.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LINES 256 /* of one launch; the rest are counted by place */

/* Whether `next` is the following work-item, and says the same. */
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

/* It crosses the items out as it counts them. */
static void print_by_place(struct printer *printer, struct last_point **items, size_t count,
                           struct text *scratch)
{
    for (size_t first = 0; first < count; first++) {
        const struct last_point *example = items[first];
        size_t alike = 0;

        for (size_t i = first; example && i < count; i++) {
            if (items[i] && items[i]->event.format == example->event.format) {
                items[i] = NULL;
                alike++;
            }
        }
        if (!example)
            continue;
        text_printf(&printer->text, INDENT "%zu more, such as item ", alike);
        render_item(&printer->text, event_origin(&example->event).item);
        text_add(&printer->text, ": ");
        render_device_message(printer, &example->event, true, scratch);
        text_add_char(&printer->text, '\n');
    }
}

static void print_launch(struct printer *printer, const struct open_launch *launch,
                         uint64_t dropped, const struct catalog *catalog)
{
    struct last_point **items = last_points_of(launch);
    size_t count = launch->items.count, done = 0;
    struct text scratch = {0};

    printer_colour(printer, COLOUR_WARNING);
    render_device_launch(&printer->text, catalog, &launch->origin);
    text_add(&printer->text, " has not ended; the last trace point of each work-item:\n");
    printer_colour(printer, COLOUR_NONE);
    for (size_t lines = 0; done < count && lines < MAX_LINES; lines++)
        done += print_run(printer, items + done, count - done, &scratch);
    print_by_place(printer, items + done, count - done, &scratch);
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

void last_points_print(void *state, struct reader *reader, struct printer *printer)
{
    const struct last_points *points = state;
    struct open_launch **launches = last_points_launches(points);

    for (size_t i = 0; i < points->launches.count; i++) {
        print_launch(printer, launches[i], points->dropped - launches[i]->dropped_before,
                     &reader->catalog);
        printer_pause(printer);
    }
    free(launches);
}
