// SPDX-License-Identifier: MIT
/* Applies a file's clock options to timestamps, exactly as trace-cmd does. */
#pragma once

#include "tracedat/cursor.h"

struct guest_cpu;

/* A zeroed struct changes no time. */
struct timing {
    int64_t offset;
    int64_t date; /* from the clock to real time, if `has_date` */
    bool has_date;
    uint32_t multiplier, shift; /* convert ticks to nanoseconds, unless `multiplier` is 0 */
    /* In a guest's file: the host's trace id, and the samples that convert to the host's clock. */
    uint64_t host_trace;
    bool interpolates;
    struct guest_cpu *guest_cpus;
    size_t guest_cpu_count;
};

/* Ignores options that are not about time. False if a time option is damaged. */
bool timing_take_option(struct timing *timing, unsigned id, struct cursor option);

static inline bool timing_is_plain(const struct timing *timing)
{
    return !timing->offset && !timing->date && !timing->multiplier && !timing->guest_cpu_count;
}

/* Only the top instance, `is_top`, is converted to a host's clock. */
uint64_t timing_apply(const struct timing *timing, bool is_top, uint32_t cpu, uint64_t time);

/* Whether the kernel's clock of that name counts something else than nanoseconds. */
bool clock_counts_ticks(const char *clock);

void timing_free(struct timing *timing);
