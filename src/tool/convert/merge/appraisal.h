// SPDX-License-Identifier: MIT
/* What must be known of each file before any is copied. It takes a reading of its own. */
#pragma once

#include "tool/convert/merge/renumber.h"
#include "tracedat/inputs.h"
#include "tracedat/reader.h"

struct appraisal {
    struct merged_input input; /* its alignment and offset are yet to be found */
    bool has_offset;           /* the user's, in `input` */
    bool is_aligned;

    uint64_t events, first_ns, last_ns;
    struct numbers highest;
    bool in_ticks, has_recording;
    char release[128];                  /* of the kernel; "" if it is not known */
    char other_clock[CLOCK_NAME_BYTES]; /* that an instance has, if they differ */
    uint64_t trace_id, host_trace;
    struct map threads; /* a hash of each id with its name */

    /* Real time is the trace's plus `to_real_ns`, give or take `drift_ns`. */
    bool has_real_time;
    int64_t to_real_ns;
    uint64_t drift_ns;
    int64_t lead_ns; /* of its times over its clock: after early logging, or if `is_dated` */
    bool is_dated;   /* by trace-cmd's --date */

    struct error problem; /* damage; "" if there is none */
};

static inline uint64_t distance(int64_t a, int64_t b)
{
    return a < b ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b;
}

/* Of real time against a raw clock over that long: NTP slews by up to 500 parts in a million. */
static inline uint64_t most_drift(uint64_t ns)
{
    return ns / 2000;
}

/* `input.path` is set. */
bool appraisal_read(struct appraisal *file, struct error *error);

void appraisal_free(struct appraisal *file);
