// SPDX-License-Identifier: MIT
#include "inproc/recorder/collector_wait.h"

#include "inproc/recorder/notice.h"
#include "shared/arena/liveness.h"

#define ATTACHED_TIMEOUT_NS NS_PER_SECOND
#define STALL_NS (5 * NS_PER_SECOND)

/* Relaxed, throughout, as in arena_on_full() and arena_heartbeat(): nothing here guards data. */

bool collector_wait_end_for_all(struct arena *arena)
{
    return __atomic_compare_exchange_n(&arena->header->on_full, &(uint32_t){ON_FULL_WAIT},
                                       ON_FULL_OVERWRITE, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

static void check_collector(struct arena *arena)
{
    if (!arena_has_collector(arena) && collector_wait_end_for_all(arena))
        notice("the collector has died, so old events will be overwritten; for the trace, run: "
               "flyrec recover %s",
               arena->path);
}

/* During a stall this is reached for each event, and the check takes three system calls. */
static void check_collector_now_and_then(struct arena *arena, uint64_t now)
{
    static uint64_t checked_at;

    if (now - __atomic_load_n(&checked_at, __ATOMIC_RELAXED) < COLLECTOR_WAIT_STEP_NS)
        return;
    __atomic_store_n(&checked_at, now, __ATOMIC_RELAXED);
    check_collector(arena);
}

static void declare_stall(struct arena *arena, bool always_waits)
{
    uint32_t flags = ARENA_STALLED | (always_waits ? 0 : ARENA_HAS_STALLED);

    if (__atomic_fetch_or(&arena->header->flags, flags, __ATOMIC_RELAXED) & ARENA_STALLED)
        return;
    notice("the collector (process %u) has been stopped or blocked for five seconds; %s",
           arena->header->creator,
           always_waits ? "the program waits for it, as --on-full wait asks"
                        : "the program goes on, and events are lost until the collector does too");
}

bool collector_wait_goes_on(struct collector_wait *wait, struct arena *arena)
{
    if (arena_on_full(arena) != ON_FULL_WAIT)
        return false;

    uint32_t flags = __atomic_load_n(&arena->header->flags, __ATOMIC_RELAXED);
    uint32_t heartbeat = __atomic_load_n(&arena->header->heartbeat, __ATOMIC_RELAXED);
    bool always_waits = flags & ARENA_ALWAYS_WAITS;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    /* A much longer sleep than was asked for means that this process was stopped. */
    uint64_t step =
        wait->looked_at ? min_u64(now - wait->looked_at, 2 * COLLECTOR_WAIT_STEP_NS) : 0;

    if ((flags & ARENA_STALLED) && !always_waits) {
        check_collector_now_and_then(arena, now);
        return false;
    }
    wait->looked_at = now;
    wait->waited_ns += step;
    wait->unchecked_ns += step;
    wait->silent_ns = heartbeat == wait->heartbeat ? wait->silent_ns + step : 0;
    wait->heartbeat = heartbeat;
    if (wait->unchecked_ns >= COLLECTOR_WAIT_STEP_NS) {
        wait->unchecked_ns = 0;
        check_collector(arena);
    }
    if (!arena->header->allocated && wait->waited_ns > ATTACHED_TIMEOUT_NS)
        collector_wait_end_for_all(arena);
    if (wait->silent_ns >= STALL_NS)
        declare_stall(arena, always_waits);
    return arena_on_full(arena) == ON_FULL_WAIT && (always_waits || wait->silent_ns < STALL_NS);
}
