// SPDX-License-Identifier: MIT
/*
 * Converts a device's times to the trace's clock without asking the device for a common time, which
 * many runtimes cannot give. Every command bounds the offset between the clocks: it was queued
 * during its API call, and it ended before flyrec saw it end. The estimate moves only as far as the
 * bounds force it, so it settles on the tightest bound and still follows drift.
 */
#pragma once

#include "shared/base/basics.h"

struct device_clock {
    int64_t offset; /* trace time minus device time; starts at 0, right for a shared clock */
    bool has_estimate, stands_still, complained;
    uint64_t anchored; /* the call_start of the last command that was chosen to give `queued` */
    /* The thread that queues commands reads the fields above, and each completion writes these. */
    char apart[CACHE_LINE];
    uint64_t last_end;      /* on the device's clock */
    uint64_t last_end_seen; /* trace time when `last_end` was first seen */
};

struct command_times {
    uint64_t call_start, call_end, seen; /* on the trace's clock */
    uint64_t queued, start, end;         /* on the device's clock */
};

/*
 * Whether to fill in this command's `queued` and `call_end`, which take time to get. If not, leave
 * them 0. Ask once for each command, when it is queued.
 */
bool device_clock_wants_queued(struct device_clock *clock, uint64_t call_start);

/*
 * Whether `start` and `end` are real times. Some runtimes answer with constants; once that has been
 * detected, this always returns false.
 */
bool device_clock_is_running(struct device_clock *clock, const struct command_times *times);

/* Returns true exactly once, so that only one caller warns that the clock does not run. */
bool device_clock_first_complaint(struct device_clock *clock);

/* Converts `start` and `end`, such that call_start <= start <= end <= seen. */
void device_clock_convert(struct device_clock *clock, struct command_times *times);
