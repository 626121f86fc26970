// SPDX-License-Identifier: MIT
#include "shared/settings/ranks.h"

#include "shared/base/list.h"
#include "shared/settings/quantities.h"

bool ranks_check(const char *list, struct error *error)
{
    uint64_t first, last;
    size_t ranges = 0;

    for (struct list items = {.rest = list}; list_next(&items, ","); ranges++)
        if (!parse_range(items.item, &first, &last))
            return fail(error, "--rank: '%s' is not N, N-M or N-", items.item);
    return ranges || fail(error, "--rank: the list is empty");
}

bool ranks_have(const char *list, const char *rank)
{
    uint64_t number = 0;

    if (rank)
        take_number(&rank, &number);
    return !list || ranges_have(list, number);
}
