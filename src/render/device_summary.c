// SPDX-License-Identifier: MIT
#include "render/device_summary.h"

#include "render/device_point.h"
#include "render/json.h"
#include "render/listing_record.h"
#include "render/table.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LINES 256 /* of one launch; the rest are counted by place */

static const char *class_name(size_t class)
{
    return class == CLASS_OF_REQUESTS ? "submit_to_drain" : device_class_name((unsigned)class);
}

static void add_class_row(struct table_text *table, struct device_totals *totals, size_t class)
{
    struct class_totals *of = &totals->classes[class];
    struct distribution *times = &of->duration_ns;
    const uint64_t figures[] = {times->total, times->total / max_u64(times->count, 1),
                                distribution_percentile(times, 99)};

    text_add_name(table_cell(table), *totals->kernel ? totals->kernel : "-");
    text_add(table_cell(table), class_name(class));
    text_add_unsigned(table_cell(table), of->ended);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (times->count)
            text_add_duration(table_cell(table), figures[i]);
        else
            text_add(table_cell(table), "-");
    text_add_unsigned(table_cell(table), of->begun - of->ended);
}

void device_summary_print(struct printer *printer, const struct device_statistics *statistics)
{
    struct device_totals **kernels = device_statistics_sorted(statistics);
    struct table_text table;

    table_start(&table, (const char *[]){"on the device", "trace points", "critical", NULL});
    for (size_t i = 0; i < statistics->kernels.count; i++) {
        text_add_name(table_cell(&table), *kernels[i]->kernel ? kernels[i]->kernel : "-");
        text_add_unsigned(table_cell(&table), kernels[i]->points);
        text_add_unsigned(table_cell(&table), kernels[i]->critical);
    }
    table_print(&table, printer);
    table_start(&table, (const char *[]){"on the device", "class", "count", "total", "mean", "p99",
                                         "unfinished", NULL});
    table.left_columns = 2;
    for (size_t i = 0; i < statistics->kernels.count; i++)
        for (size_t class = 0; class <= CLASS_OF_REQUESTS; class ++)
            if (kernels[i]->classes[class].begun)
                add_class_row(&table, kernels[i], class);
    table_print(&table, printer);
    free(kernels);
}

static void add_class(struct text *out, struct device_totals *totals, size_t class)
{
    struct class_totals *of = &totals->classes[class];

    json_open(out, NULL, '{');
    json_string(out, "kernel", *totals->kernel ? totals->kernel : NULL);
    json_string(out, "class", class_name(class));
    json_unsigned(out, "count", of->ended);
    json_unsigned(out, "timed", of->duration_ns.count);
    json_unsigned(out, "total_ns", of->duration_ns.total);
    json_unsigned(out, "mean_ns", of->duration_ns.total / max_u64(of->duration_ns.count, 1));
    json_unsigned(out, "p99_ns", distribution_percentile(&of->duration_ns, 99));
    json_unsigned(out, "unfinished", of->begun - of->ended);
    text_add_char(out, '}');
}

void device_summary_add_json(struct text *out, const struct device_statistics *statistics,
                             const struct catalog *catalog)
{
    struct device_totals **kernels = device_statistics_sorted(statistics);
    uint64_t points = 0, critical = 0;

    json_open(out, "device", '{');
    json_open(out, "classes", '[');
    for (size_t i = 0; i < statistics->kernels.count; i++) {
        points += kernels[i]->points;
        critical += kernels[i]->critical;
        for (size_t class = 0; class <= CLASS_OF_REQUESTS; class ++)
            if (kernels[i]->classes[class].begun)
                add_class(out, kernels[i], class);
    }
    text_add_char(out, ']');
    json_unsigned(out, "points", points);
    json_unsigned(out, "critical", critical);
    json_unsigned(out, "lost", catalog->device_lost);
    text_add_char(out, '}');
    free(kernels);
}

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
                    INDENT "%" PRIu64
                           " record%s dropped meanwhile, so a work-item may be further on\n",
                    dropped, dropped == 1 ? " was" : "s were");
    text_free(&scratch);
    free(items);
}

void last_points_print(struct printer *printer, const struct last_points *points,
                       const struct catalog *catalog)
{
    struct open_launch **launches = last_points_launches(points);

    for (size_t i = 0; i < points->launches.count; i++) {
        print_launch(printer, launches[i], points->dropped - launches[i]->dropped_before, catalog);
        printer_pause(printer);
    }
    free(launches);
}
