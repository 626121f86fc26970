// SPDX-License-Identifier: MIT
#include "intercept/device_clock.h"

void device_clock_convert(struct device_clock *clock, struct command_times *times)
{
    bool knows_queued = times->queued != 0 && times->queued <= times->start;
    uint64_t end = max_u64(times->end, times->start);
    int64_t least = (int64_t)(times->call_start - (knows_queued ? times->queued : times->start));
    int64_t most = (int64_t)(times->seen - end);
    /* Relaxed: of two threads' estimates, either will do. */
    int64_t known = __atomic_load_n(&clock->offset, __ATOMIC_RELAXED);
    int64_t offset = known;

    /* Some runtimes stamp a command only when they flush it, so this bound starts the estimate. */
    if (known == 0 && knows_queued && (int64_t)(times->call_end - times->queued) < 0)
        offset = least;
    if (offset < least)
        offset = least;
    if (offset > most)
        offset = most;
    if (offset != known)
        __atomic_store_n(&clock->offset, offset, __ATOMIC_RELAXED);
    times->end = max_u64(end + (uint64_t)offset, times->call_start);
    times->start = max_u64(times->start + (uint64_t)offset, times->call_start);
}
