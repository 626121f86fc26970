// SPDX-License-Identifier: MIT
/*
 * The trace's clock, read from the processor's counter if the kernel uses that as its clock source.
 *
 * A "line" is a linear map from ticks to nanoseconds. All threads share one, so they agree on the
 * order of events. It soon expires, and the thread that notices calibrates the next one.
 */
#pragma once

#include "shared/base/basics.h"

#define CLOCK_LINES 256

struct clock_line {
    uint64_t ticks;
    uint64_t ns;
    uint64_t rate;     /* nanoseconds a tick, times 2^32 */
    uint64_t lifetime; /* in ticks */
    uint64_t origin_ticks, origin_ns;
};

struct trace_clock {
    struct clock_line *line; /* NULL: there is no counter to trust */
    bool ordered;
};

extern struct trace_clock trace_clock;

/* With `ordered`, an event that another thread's event caused never gets the earlier time. */
void clock_start(bool ordered);

/* Calibrates the next line, unless another thread has. Returns the current time. */
uint64_t clock_renew(struct clock_line *expired);

/* Relaxed: `trace_clock.line` publishes a line, but nothing orders its readers before its reuse. */
#define LINE_LOAD(line, member) __atomic_load_n(&(line)->member, __ATOMIC_RELAXED)

static ALWAYS_INLINE uint64_t read_counter(bool ordered)
{
#ifdef __x86_64__
    unsigned processor;

    return ordered ? __builtin_ia32_rdtscp(&processor) : __builtin_ia32_rdtsc();
#else
    (void)ordered;
    return 0;
#endif
}

static ALWAYS_INLINE struct clock_line *clock_line(void)
{
    /* Pairs with the release in clock_renew(). */
    return __atomic_load_n(&trace_clock.line, __ATOMIC_ACQUIRE);
}

/* False if the line has expired. */
static ALWAYS_INLINE bool clock_line_read(const struct clock_line *line, bool ordered, uint64_t *ns)
{
    uint64_t elapsed = read_counter(ordered) - LINE_LOAD(line, ticks);

    if (UNLIKELY(elapsed >= LINE_LOAD(line, lifetime)))
        return false;
    *ns = LINE_LOAD(line, ns) + (elapsed * LINE_LOAD(line, rate) >> 32);
    return true;
}

static ALWAYS_INLINE uint64_t clock_read(bool ordered)
{
    struct clock_line *line = clock_line();
    uint64_t ns;

    if (!line)
        return clock_ns(TRACE_CLOCK);
    return clock_line_read(line, ordered, &ns) ? ns : clock_renew(line);
}

static ALWAYS_INLINE uint64_t clock_now(void)
{
    return clock_read(trace_clock.ordered);
}

/* Half the cost, for a moment that no other thread can have caused. */
static ALWAYS_INLINE uint64_t clock_now_unordered(void)
{
    return clock_read(false);
}
