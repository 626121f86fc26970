// SPDX-License-Identifier: MIT
#include "tool/analysis/export/busy.h"

#include "util/alloc.h"

#include <stdlib.h>

#define MAX_RECENT 65536

struct interval {
    uint64_t start, end;
};

static int by_start(const void *first, const void *second)
{
    const struct interval *a = first, *b = second;

    return (a->start > b->start) - (a->start < b->start);
}

static void settle(struct busy *busy, size_t count)
{
    struct interval *recent = busy->recent;

    qsort(recent, busy->count, sizeof *recent, by_start);
    for (size_t i = 0; i < count; i++) {
        uint64_t until = max_u64(busy->settled_until, recent[i].end);

        busy->settled_ns += until - max_u64(busy->settled_until, recent[i].start);
        busy->settled_until = until;
    }
    busy->count -= count;
    memmove(recent, recent + count, busy->count * sizeof *recent);
}

void busy_add(struct busy *busy, uint64_t start, uint64_t duration)
{
    if (busy->count == MAX_RECENT)
        settle(busy, MAX_RECENT / 2);
    *APPEND(busy->recent, busy->count) =
        (struct interval){start, start + min_u64(duration, UINT64_MAX - start)};
}

uint64_t busy_finish(struct busy *busy)
{
    if (busy->count)
        settle(busy, busy->count);
    free(busy->recent);
    busy->recent = NULL;
    return busy->settled_ns;
}
