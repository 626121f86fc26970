// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/device_summary.h"

#include "tool/output/json.h"
#include "tool/output/table.h"

#include <stdlib.h>

static const char *class_name(size_t which)
{
    return which == CLASS_OF_REQUESTS ? "submit_to_drain" : device_class_name((unsigned)which);
}

static void add_class_row(struct table_text *table, struct device_totals *totals, size_t which)
{
    struct class_totals *of = &totals->classes[which];
    struct distribution *times = &of->duration_ns;
    const uint64_t figures[] = {times->total, times->total / max_u64(times->count, 1),
                                distribution_percentile(times, 99)};

    text_add_name(table_cell(table), *totals->kernel ? totals->kernel : "-");
    text_add(table_cell(table), class_name(which));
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
        for (size_t which = 0; which <= CLASS_OF_REQUESTS; which++)
            if (kernels[i]->classes[which].begun)
                add_class_row(&table, kernels[i], which);
    table_print(&table, printer);
    free(kernels);
}

static void add_class(struct text *out, struct device_totals *totals, size_t which)
{
    struct class_totals *of = &totals->classes[which];

    json_open(out, NULL, '{');
    json_string(out, "kernel", *totals->kernel ? totals->kernel : NULL);
    json_string(out, "class", class_name(which));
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
        for (size_t which = 0; which <= CLASS_OF_REQUESTS; which++)
            if (kernels[i]->classes[which].begun)
                add_class(out, kernels[i], which);
    }
    text_add_char(out, ']');
    json_unsigned(out, "points", points);
    json_unsigned(out, "critical", critical);
    json_unsigned(out, "lost", catalog->device_lost);
    text_add_char(out, '}');
    free(kernels);
}
