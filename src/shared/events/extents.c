// SPDX-License-Identifier: MIT
#include "shared/events/extents.h"

#include <stdlib.h>

/* How many ranges end before `offset`. */
static size_t rank(const struct extents *extents, uint64_t offset)
{
    size_t low = 0, high = extents->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (extents->list[middle].end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool grow(struct extents *extents)
{
    struct extent *list = extents->count < EXTENTS_MAX
                              ? realloc(extents->list, (extents->count + 1) * sizeof *list)
                              : NULL;

    extents->list = list ? list : extents->list;
    return list != NULL;
}

bool extents_set(struct extents *extents, struct extent range, bool included)
{
    size_t first = rank(extents, range.start), last = first, count = 0;
    struct extent hull = range, pieces[2];

    if (range.start >= range.end)
        return true;
    for (; last < extents->count && extents->list[last].start <= range.end; last++) {
        hull.start = min_u64(hull.start, extents->list[last].start);
        hull.end = max_u64(hull.end, extents->list[last].end);
    }
    if (included)
        pieces[count++] = hull;
    if (!included && hull.start < range.start)
        pieces[count++] = (struct extent){hull.start, range.start};
    if (!included && hull.end > range.end)
        pieces[count++] = (struct extent){range.end, hull.end};
    bool fits = count <= last - first || grow(extents);

    count -= !fits;
    if (!extents->list)
        return fits;
    memmove(extents->list + first + count, extents->list + last,
            (extents->count - last) * sizeof range);
    memcpy(extents->list + first, pieces, count * sizeof range);
    extents->count += count - (last - first);
    return fits;
}

bool extents_at(const struct extents *extents, uint64_t offset, uint64_t *end)
{
    size_t next = rank(extents, offset + 1);

    *end = UINT64_MAX;
    if (next == extents->count)
        return false;

    bool inside = extents->list[next].start <= offset;

    *end = inside ? extents->list[next].end : extents->list[next].start;
    return inside;
}

bool extents_cover(const struct extents *extents, struct extent range)
{
    uint64_t end;

    return extents_at(extents, range.start, &end) && end >= range.end;
}

struct extents extents_within(const struct extents *extents, struct extent range)
{
    struct extents part = {0};

    for (size_t i = rank(extents, range.start + 1);
         i < extents->count && extents->list[i].start < range.end && grow(&part); i++)
        part.list[part.count++] =
            (struct extent){max_u64(extents->list[i].start, range.start) - range.start,
                            min_u64(extents->list[i].end, range.end) - range.start};
    return part;
}
