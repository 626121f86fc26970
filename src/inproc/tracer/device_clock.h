// SPDX-License-Identifier: MIT
/*
 * Puts a device's times on the trace's clock without asking the device for a common time, which
 * many runtimes cannot give. Every command bounds the offset between the clocks: it was queued
 * during its call, and it ended before that was seen. The offset moves only as far as the bounds
 * force it, so it settles on the tightest of them and still follows drift.
 */
#pragma once

#include "shared/base/basics.h"

struct device_clock {
    int64_t offset; /* the trace's time less the device's; starts at 0, right for a shared clock */
    uint64_t anchored;      /* the call_start of the last command whose `queued` was known */
    uint64_t last_end;      /* on the device's clock */
    uint64_t last_end_seen; /* when that value was first seen */
    bool stands_still, complained;
};

struct command_times {
    uint64_t call_start, call_end, seen; /* on the trace's clock */
    uint64_t queued, start, end;         /* on the device's */
};

/* Whether a command's `queued` and `call_end` are worth getting; otherwise leave them 0. */
bool device_clock_wants_queued(const struct device_clock *clock, uint64_t call_start);

/*
 * Whether `start` and `end` are times at all. Some runtimes answer with constants; once that is
 * plain, it is false for good.
 */
bool device_clock_is_running(struct device_clock *clock, const struct command_times *times);

/* True for one caller, who is to say that the clock does not run. */
bool device_clock_first_complaint(struct device_clock *clock);

/* Converts `start` and `end`, such that call_start <= start <= end <= seen. */
void device_clock_convert(struct device_clock *clock, struct command_times *times);
