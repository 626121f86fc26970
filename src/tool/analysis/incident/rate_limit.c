// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/rate_limit.h"

#include "util/alloc.h"

#include <stdlib.h>

struct cause_history {
    uint64_t seen_at, allowed_at, pause_ns;
};

bool rate_limit_allows(struct rate_limit *limit, uint64_t cause, uint64_t time)
{
    struct cause_history *history = map_get(&limit->causes, cause);

    if (!history)
        map_set(&limit->causes, cause, history = xzalloc(sizeof *history));
    if (time > history->seen_at + RATE_LIMIT_LONGEST_PAUSE_NS)
        history->pause_ns = 0;
    history->seen_at = time;
    if (time < history->allowed_at ||
        limit->spent_until > time + (RATE_LIMIT_BURST - 1) * NS_PER_SECOND)
        return false;
    limit->spent_until = max_u64(limit->spent_until, time) + NS_PER_SECOND;
    history->pause_ns = history->pause_ns
                            ? min_u64(4 * history->pause_ns, RATE_LIMIT_LONGEST_PAUSE_NS)
                            : RATE_LIMIT_FIRST_PAUSE_NS;
    history->allowed_at = time + history->pause_ns;
    return true;
}

void rate_limit_free(struct rate_limit *limit)
{
    map_free(&limit->causes, free);
}
