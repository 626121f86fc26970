// SPDX-License-Identifier: MIT
#include "inproc/tracer/device_clock.h"

/* Clocks drift by parts in a million, so an offset stays good to a few nanoseconds this long. */
#define ANCHOR_LIFETIME_NS 100000
/* A real clock is never read within 1 us of its start, and ticks more often than every 20 ms. */
#define EARLIEST_NS 1000
#define LONGEST_TICK_NS (20 * NS_PER_MS)

/* The atomics are relaxed: of two threads' estimates, either will do. */

bool device_clock_wants_queued(struct device_clock *clock, uint64_t call_start)
{
    /* Whichever command ends first starts the estimate. */
    if (!__atomic_load_n(&clock->has_estimate, __ATOMIC_RELAXED))
        return true;
    if (call_start <= __atomic_load_n(&clock->anchored, __ATOMIC_RELAXED) + ANCHOR_LIFETIME_NS)
        return false;
    __atomic_store_n(&clock->anchored, call_start, __ATOMIC_RELAXED);
    return true;
}

INLINE_ACROSS_FILES bool device_clock_is_running(struct device_clock *clock,
                                                 const struct command_times *times)
{
    bool repeats = times->end == __atomic_load_n(&clock->last_end, __ATOMIC_RELAXED);

    if (!repeats) {
        __atomic_store_n(&clock->last_end_seen, times->seen, __ATOMIC_RELAXED);
        __atomic_store_n(&clock->last_end, times->end, __ATOMIC_RELAXED);
    }
    if (times->end < EARLIEST_NS ||
        (repeats && times->call_start >
                        __atomic_load_n(&clock->last_end_seen, __ATOMIC_RELAXED) + LONGEST_TICK_NS))
        __atomic_store_n(&clock->stands_still, true, __ATOMIC_RELAXED);
    return !__atomic_load_n(&clock->stands_still, __ATOMIC_RELAXED);
}

bool device_clock_first_complaint(struct device_clock *clock)
{
    return !__atomic_exchange_n(&clock->complained, true, __ATOMIC_RELAXED);
}

INLINE_ACROSS_FILES void device_clock_convert(struct device_clock *clock,
                                              struct command_times *times)
{
    bool knows_queued = times->queued != 0 && times->queued <= times->start;
    uint64_t end = max_u64(times->end, times->start);
    int64_t least = (int64_t)(times->call_start - (knows_queued ? times->queued : times->start));
    int64_t most = (int64_t)(times->seen - end);
    int64_t known = __atomic_load_n(&clock->offset, __ATOMIC_RELAXED);
    int64_t offset = known;

    /* Some runtimes stamp a command only when they flush it, so this bound starts the estimate. */
    if (known == 0 && knows_queued && times->call_end &&
        (int64_t)(times->call_end - times->queued) < 0)
        offset = least;
    if (offset < least)
        offset = least;
    if (offset > most)
        offset = most;
    if (knows_queued && !__atomic_load_n(&clock->has_estimate, __ATOMIC_RELAXED))
        __atomic_store_n(&clock->has_estimate, true, __ATOMIC_RELAXED);
    if (offset != known)
        __atomic_store_n(&clock->offset, offset, __ATOMIC_RELAXED);
    times->end = max_u64(end + (uint64_t)offset, times->call_start);
    times->start = max_u64(times->start + (uint64_t)offset, times->call_start);
}
