// SPDX-License-Identifier: MIT
#include "recorder/patience.h"

#include "arena/presence.h"
#include "recorder/notice.h"

#define VISITOR_PATIENCE_NS NS_PER_SECOND
#define STALL_NS (5 * NS_PER_SECOND)

/* Relaxed, throughout, as in arena_on_full() and arena_show_life(): nothing here guards data. */

bool patience_end_for_all(struct arena *arena)
{
    return __atomic_exchange_n(&arena->header->on_full, ON_FULL_OVERWRITE, __ATOMIC_RELAXED) ==
           ON_FULL_WAIT;
}

static void check_collector(struct arena *arena)
{
    if (!arena_has_collector(arena) && patience_end_for_all(arena))
        notice("the collector has died, so old events will be overwritten; for the trace, run: "
               "flyrec recover %s",
               arena->path);
}

/* During a stall this is reached for each event, and the check takes three system calls. */
static void check_collector_now_and_then(struct arena *arena, uint64_t now)
{
    static uint64_t checked_at;

    if (now - __atomic_load_n(&checked_at, __ATOMIC_RELAXED) < PATIENCE_STEP_NS)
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

bool patience_lasts(struct patience *patience, struct arena *arena)
{
    if (arena_on_full(arena) != ON_FULL_WAIT)
        return false;

    uint32_t flags = __atomic_load_n(&arena->header->flags, __ATOMIC_RELAXED);
    uint32_t pulse = __atomic_load_n(&arena->header->pulse, __ATOMIC_RELAXED);
    bool always_waits = flags & ARENA_ALWAYS_WAITS;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    /* A much longer sleep than was asked for means that this process was stopped. */
    uint64_t step =
        patience->looked_at ? min_u64(now - patience->looked_at, 2 * PATIENCE_STEP_NS) : 0;

    if ((flags & ARENA_STALLED) && !always_waits) {
        check_collector_now_and_then(arena, now);
        return false;
    }
    patience->looked_at = now;
    patience->waited_ns += step;
    patience->unchecked_ns += step;
    patience->silent_ns = pulse == patience->pulse ? patience->silent_ns + step : 0;
    patience->pulse = pulse;
    if (patience->unchecked_ns >= PATIENCE_STEP_NS) {
        patience->unchecked_ns = 0;
        check_collector(arena);
    }
    if (!arena->header->allocated && patience->waited_ns > VISITOR_PATIENCE_NS)
        patience_end_for_all(arena);
    if (patience->silent_ns >= STALL_NS)
        declare_stall(arena, always_waits);
    return arena_on_full(arena) == ON_FULL_WAIT && (always_waits || patience->silent_ns < STALL_NS);
}
