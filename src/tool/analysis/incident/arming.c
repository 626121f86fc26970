// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/arming.h"

#include "util/alloc.h"

#include <stdlib.h>

struct history {
    uint64_t seen_at, armed_at, pause_ns;
};

bool arming_fires(struct arming *arming, uint64_t cause, uint64_t time)
{
    struct history *history = map_get(&arming->causes, cause);

    if (!history)
        map_set(&arming->causes, cause, history = xzalloc(sizeof *history));
    if (time > history->seen_at + ARMING_LONGEST_PAUSE_NS)
        history->pause_ns = 0;
    history->seen_at = time;
    if (time < history->armed_at || arming->spent_until > time + (ARMING_BURST - 1) * NS_PER_SECOND)
        return false;
    arming->spent_until = max_u64(arming->spent_until, time) + NS_PER_SECOND;
    history->pause_ns = history->pause_ns ? min_u64(4 * history->pause_ns, ARMING_LONGEST_PAUSE_NS)
                                          : ARMING_FIRST_PAUSE_NS;
    history->armed_at = time + history->pause_ns;
    return true;
}

void arming_free(struct arming *arming)
{
    map_free(&arming->causes, free);
}
