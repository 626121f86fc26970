// SPDX-License-Identifier: MIT
/* Counts of foreign events, by type and by task. */
#include "tool/analysis/stat/statistics.h"
#include "tool/output/json.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_TASKS 65536 /* any more are counted as "(others)" */
#define MAX_LISTED_TASKS 20

struct foreign_total {
    const char *group; /* an event's system, or a task's instance */
    const char *name;
    int32_t tid; /* of a task */
    uint64_t count;
};

/* Several formats may have one name, and they share a total. */
static struct foreign_total *total_of_type(struct string_map *types, const struct format *format)
{
    char *key = xasprintf("%zu %s%s", strlen(format->system), format->system, format->name);
    struct foreign_total *type = string_map_get(types, key);

    if (!type) {
        string_map_set(types, key, type = xzalloc(sizeof *type));
        *type = (struct foreign_total){.group = format->system, .name = format->name};
    }
    free(key);
    return type;
}

void foreign_count_event(struct foreign_statistics *statistics, const struct event *event)
{
    const struct format *format = event->format;
    uint64_t key = (uint64_t)event->instance->index << 32 | (uint32_t)event->owner.tid;
    struct foreign_total *type = map_get(&statistics->types_by_id, format->id);
    struct foreign_total *task = map_get(&statistics->tasks, key);
    bool has_room = task || statistics->tasks.count < MAX_TASKS;

    if (!type)
        map_set(&statistics->types_by_id, format->id,
                type = total_of_type(&statistics->types, format));
    if (!has_room)
        task = map_get(&statistics->tasks, key = UINT64_MAX);
    if (!task) {
        map_set(&statistics->tasks, key, task = xzalloc(sizeof *task));
        task->group = has_room ? event->instance->name : "";
        task->tid = has_room ? event->owner.tid : -1;
    }
    task->name = has_room ? event->comm : "(others)";
    task->count++;
    type->count++;
}

static int most_first(const void *first, const void *second)
{
    const struct foreign_total *a = *(void *const *)first, *b = *(void *const *)second;
    int order = (a->count < b->count) - (a->count > b->count);

    order = order ? order : strcmp(a->group, b->group);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : (a->tid > b->tid) - (a->tid < b->tid);
}

static void print_tasks(struct printer *printer, const struct map *totals)
{
    struct foreign_total **sorted = map_sorted_values(totals, most_first);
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

void foreign_print_counts(struct printer *printer, const struct foreign_statistics *statistics)
{
    struct foreign_total **sorted = string_map_sorted_values(&statistics->types, most_first);
    struct table_text table;

    table_start(&table, (const char *[]){"system", "event", "count", NULL});
    table.left_columns = 2;
    for (size_t i = 0; i < statistics->types.count; i++) {
        text_add_name(table_cell(&table), sorted[i]->group);
        text_add_name(table_cell(&table), sorted[i]->name);
        text_add_unsigned(table_cell(&table), sorted[i]->count);
    }
    table_print(&table, printer);
    free(sorted);
    print_tasks(printer, &statistics->tasks);
}

/* Frees `sorted`. */
static void add_totals(struct text *out, struct foreign_total **sorted, size_t count, bool of_tasks)
{
    json_open(out, of_tasks ? "tasks" : "event_types", '[');
    for (size_t i = 0; i < count; i++) {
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

void foreign_add_json_counts(struct text *out, const struct foreign_statistics *statistics)
{
    add_totals(out, string_map_sorted_values(&statistics->types, most_first),
               statistics->types.count, false);
    add_totals(out, map_sorted_values(&statistics->tasks, most_first), statistics->tasks.count,
               true);
}

void foreign_free_counts(struct foreign_statistics *statistics)
{
    string_map_free(&statistics->types, free);
    map_free(&statistics->tasks, free);
    map_free(&statistics->types_by_id, NULL);
}
