// SPDX-License-Identifier: MIT
/* What merge must know of each input before it copies any. A first pass over the file finds it. */
#pragma once

#include "tool/convert/merge/renumber.h"
#include "tracedat/inputs.h"
#include "tracedat/reader.h"

struct merge_source {
    struct merged_input input; /* align_clocks() fills in its alignment and offset */
    bool has_offset;           /* the user gave --offset, which is in `input` */
    bool is_aligned;

    uint64_t events, first_ns, last_ns;
    struct numbers highest;
    bool in_ticks; /* its clock counts ticks, and not nanoseconds */
    bool has_recording;
    char release[128];                  /* of the kernel; "" if it is not known */
    char other_clock[CLOCK_NAME_BYTES]; /* a second clock among its instances, or "" */
    uint64_t trace_id, host_trace;
    struct map threads; /* the set of hashes of each thread's id and name */

    /* Real time is the trace's plus `to_real_ns`, give or take `drift_ns`. */
    bool has_real_time;
    int64_t to_real_ns;
    uint64_t drift_ns;
    int64_t lead_ns; /* how far its times are ahead of its clock, after early logging or --date */
    bool is_dated;   /* recorded with trace-cmd's --date */

    struct error problem; /* damage; "" if there is none */
};

static inline uint64_t distance(int64_t a, int64_t b)
{
    return a < b ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b;
}

/* The most that real time can drift from a raw clock in `ns`: NTP slews by up to 500 ppm. */
static inline uint64_t most_drift(uint64_t ns)
{
    return ns / 2000;
}

/* Reads the file at `input.path`, which the caller has set, and fills in the other members. */
bool merge_source_scan(struct merge_source *file, struct error *error);

void merge_source_free(struct merge_source *file);
