// SPDX-License-Identifier: MIT
/* What a file's options do to the times in its pages. It follows trace-cmd to the nanosecond. */
#pragma once

#include "tracedat/cursor.h"

struct guest_cpu;

/* All zero changes nothing. */
struct timing {
    int64_t offset;
    int64_t date; /* from the clock to real time, if `has_date` */
    bool has_date;
    uint32_t multiplier, shift; /* from ticks to nanoseconds, unless the first is 0 */
    /* In a guest's file, the way to the clock of the host, whose file has this id: */
    uint64_t host_trace;
    bool interpolates;
    struct guest_cpu *guest_cpus;
    size_t guest_cpu_count;
};

/* Ignores options that are not about time. False if it is one, and is not sound. */
bool timing_take_option(struct timing *timing, unsigned id, struct cursor option);

static inline bool timing_is_plain(const struct timing *timing)
{
    return !timing->offset && !timing->date && !timing->multiplier && !timing->guest_cpu_count;
}

/* `is_top`: of the top instance, which alone follows a host. */
uint64_t timing_apply(const struct timing *timing, bool is_top, uint32_t cpu, uint64_t time);

/* Whether the kernel's clock of that name counts something else than nanoseconds. */
bool clock_counts_ticks(const char *clock);

void timing_free(struct timing *timing);
