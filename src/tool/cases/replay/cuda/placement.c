// SPDX-License-Identifier: MIT
#include "tool/cases/replay/cuda/placement.h"

struct addresses placement_of(const struct test_case *test, uint64_t granule)
{
    struct addresses ranges = {0};
    size_t kept = 0;

    for (const struct case_argument *argument = test->arguments;
         argument < test->arguments + test->count; argument++) {
        uint64_t start = argument->address / granule * granule;
        uint64_t end =
            (argument->address + max_u64(argument->bytes, 1) + granule - 1) / granule * granule;
        const struct allocation *same = addresses_find(&ranges, start);

        if (argument->kind == CASE_SHARED && !argument->variable &&
            !(same && same->address == start && same->bytes > end - start))
            addresses_add(&ranges, (struct allocation){start, end - start});
    }
    for (size_t i = 0; i < ranges.count; i++) {
        struct allocation *last = kept ? &ranges.list[kept - 1] : NULL, next = ranges.list[i];

        if (last && next.address <= last->address + last->bytes)
            last->bytes = max_u64(last->bytes, next.address + next.bytes - last->address);
        else
            ranges.list[kept++] = next;
    }
    ranges.count = kept;
    return ranges;
}
