// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/foreign_summary.h"

#include "tool/output/json.h"
#include "tool/output/table.h"

#include <stdlib.h>

#define MAX_LISTED_TASKS 20

static void print_types(struct printer *printer, const struct map *totals)
{
    struct foreign_total **sorted = foreign_totals_sorted(totals);
    struct table_text table;

    table_start(&table, (const char *[]){"system", "event", "count", NULL});
    table.left_columns = 2;
    for (size_t i = 0; i < totals->count; i++) {
        text_add_name(table_cell(&table), sorted[i]->group);
        text_add_name(table_cell(&table), sorted[i]->name);
        text_add_unsigned(table_cell(&table), sorted[i]->count);
    }
    table_print(&table, printer);
    free(sorted);
}

static void print_tasks(struct printer *printer, const struct map *totals)
{
    struct foreign_total **sorted = foreign_totals_sorted(totals);
    struct table_text table;
    uint64_t rest = 0;

    table_start(&table, (const char *[]){"task", "pid", "events", NULL});
    for (size_t i = 0; i < totals->count; i++) {
        if (i >= MAX_LISTED_TASKS) {
            rest += sorted[i]->count;
            continue;
        }

        struct text *name = table_cell(&table);

        text_add_name(name, sorted[i]->group);
        text_add(name, *sorted[i]->group ? ": " : "");
        text_add_name(name, sorted[i]->name);
        text_add_signed(table_cell(&table), sorted[i]->tid);
        text_add_unsigned(table_cell(&table), sorted[i]->count);
    }
    if (rest) {
        text_printf(table_cell(&table), "(%zu more)", totals->count - MAX_LISTED_TASKS);
        text_add(table_cell(&table), "-");
        text_add_unsigned(table_cell(&table), rest);
    }
    table_print(&table, printer);
    free(sorted);
}

void foreign_summary_print(struct printer *printer, const struct foreign_statistics *statistics)
{
    print_types(printer, &statistics->types);
    print_tasks(printer, &statistics->tasks);
}

static void add_totals(struct text *out, const char *key, const struct map *totals, bool of_tasks)
{
    struct foreign_total **sorted = foreign_totals_sorted(totals);

    json_open(out, key, '[');
    for (size_t i = 0; i < totals->count; i++) {
        json_open(out, NULL, '{');
        json_string(out, of_tasks ? "instance" : "system", sorted[i]->group);
        json_string(out, "name", sorted[i]->name);
        if (of_tasks)
            json_signed(out, "tid", sorted[i]->tid);
        json_unsigned(out, "count", sorted[i]->count);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    free(sorted);
}

void foreign_summary_add_json(struct text *out, const struct foreign_statistics *statistics)
{
    add_totals(out, "event_types", &statistics->types, false);
    add_totals(out, "tasks", &statistics->tasks, true);
}
