// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/foreign_statistics.h"

#include "util/alloc.h"

#include <stdlib.h>

#define MAX_TASKS 65536 /* any more are counted as "(others)" */

static struct foreign_total *total_of(struct map *totals, uint64_t key, struct foreign_total first)
{
    struct foreign_total *total = map_get(totals, key);

    if (!total) {
        total = xzalloc(sizeof *total);
        *total = first;
        map_set(totals, key, total);
    }
    return total;
}

void foreign_statistics_add(struct foreign_statistics *statistics, const struct event *event)
{
    const struct format *format = event->format;
    struct foreign_total *type = map_get(&statistics->types_by_id, format->id);
    uint64_t key = (uint64_t)event->instance->index << 32 | (uint32_t)event->owner.tid;
    bool has_room = statistics->tasks.count < MAX_TASKS || map_get(&statistics->tasks, key);
    struct foreign_total *task =
        total_of(&statistics->tasks, has_room ? key : UINT64_MAX,
                 has_room ? (struct foreign_total){event->instance->name, NULL, event->owner.tid}
                          : (struct foreign_total){"", "(others)", -1});

    /* One name may have several formats. */
    if (!type) {
        type = total_of(&statistics->types,
                        hash_string(hash_string(HASH_START, format->system), format->name),
                        (struct foreign_total){format->system, format->name});
        map_set(&statistics->types_by_id, format->id, type);
    }
    type->count++;
    task->count++;
    task->name = has_room ? event->comm : task->name;
}

static int most_first(const void *first, const void *second)
{
    const struct foreign_total *a = *(void *const *)first, *b = *(void *const *)second;
    int order = (a->count < b->count) - (a->count > b->count);

    order = order ? order : strcmp(a->group, b->group);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : (a->tid > b->tid) - (a->tid < b->tid);
}

struct foreign_total **foreign_totals_sorted(const struct map *totals)
{
    return map_sorted_values(totals, most_first);
}

void foreign_statistics_free(struct foreign_statistics *statistics)
{
    map_free(&statistics->types, free);
    map_free(&statistics->tasks, free);
    map_free(&statistics->types_by_id, NULL);
}
