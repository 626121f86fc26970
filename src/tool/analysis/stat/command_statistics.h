// SPDX-License-Identifier: MIT
/* Totals for each command of each provider: what a script would sum up from the probes. */
#pragma once

#include "tool/reader/filter.h"
#include "util/distribution.h"

/* Those from cross on are the counters. */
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

#define LATENCY_BUCKETS 65 /* bucket N has the latencies with N significant bits */

struct command_row {
    char *provider, *name;
    char *kernel; /* of a launch, or NULL */
    uint32_t number;
    uint64_t count, synchronous, failed, unfinished;
    struct measure_total {
        uint64_t sum;
        uint64_t count; /* of the commands that had it measured */
    } totals[MEASURE_COUNT];
    uint64_t split_and_copied, copied_uncut; /* commands */
    struct distribution latency_ns;
    uint64_t latency_buckets[LATENCY_BUCKETS];
};

/* All zero is empty. */
struct command_statistics {
    struct map rows;
    uint64_t posts, polls; /* of libraries */
};

/* Takes an operation that has passed the filter, if it is a library's event. */
bool command_statistics_add_offload(struct command_statistics *statistics,
                                    const struct operation *operation);

/* The same for a command of OpenCL or CUDA. */
void command_statistics_add_call(struct command_statistics *statistics,
                                 const struct operation *operation);

/* On the heap; by provider, number and kernel. */
struct command_row **command_statistics_rows(const struct command_statistics *statistics);

void command_statistics_free(struct command_statistics *statistics);
