// SPDX-License-Identifier: MIT
/* The totals of one command of one provider, from which remedies.c draws its advice. */
#pragma once

#include "util/distribution.h"
#include "util/text.h"

#define LATENCY_BUCKETS 65 /* bucket N has the latencies with N significant bits */

/* MEASURE_CROSS and the measures after it are the counters of <flyrec/command.h>. */
enum measure {
    MEASURE_ELEMENTS,
    MEASURE_BYTES,
    MEASURE_DEVICE_NS,
    MEASURE_QUEUE_NS,
    MEASURE_CYCLES,
    MEASURE_CROSS,
    MEASURE_SPLIT,
    MEASURE_UNZIP,
    MEASURE_COPY,
    MEASURE_RETRY,
    MEASURE_NOMAP,
    MEASURE_EMULATE,
    MEASURE_COUNT,
};

extern const char *const measure_names[MEASURE_COUNT];

struct command_row {
    char *provider, *name;
    char *kernel; /* of a launch, or NULL */
    uint32_t number;
    uint64_t count, synchronous, failed, unfinished;
    struct measure_total {
        uint64_t sum;
        uint64_t count; /* of the commands that had it measured */
    } totals[MEASURE_COUNT];
    /* Commands copied after a split, and without any cut. */
    uint64_t split_and_copied, copied_whole;
    struct distribution latency_ns;
    uint64_t latency_buckets[LATENCY_BUCKETS];
};

/* The rows of one provider. */
struct provider_rows {
    struct command_row **first, **end;
};

#define rows_for_each(row, rows) \
    for (struct command_row **row = (rows).first; (row) < (rows).end; (row)++)

/* The remedies that the counters of these rows suggest: as text, and as elements of an array. */
void remedies_print(struct text *out, struct provider_rows rows);
void remedies_add_json(struct text *out, struct provider_rows rows);
