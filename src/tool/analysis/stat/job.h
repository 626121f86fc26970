// SPDX-License-Identifier: MIT
/* The statistics of several traces, such as the ranks of one job. */
#pragma once

#include "tool/analysis/stat/statistics.h"
#include "tracedat/metadata.h"

struct job_rank {
    char *path, *host;
    int64_t rank; /* -1 if the trace has none */
    uint64_t launches, device_ns, lost;
    uint64_t mean_launch_ns; /* in real time; 0 if that is not known */
};

struct job_kernel {
    char *name;
    uint64_t launches, device_ns, unfinished, failed;
    struct distribution totals; /* of device time, one for each rank that launched it */
    uint64_t least, most;
    size_t slowest; /* an index into `ranks` */
};

/* All zero is empty. */
struct job {
    struct job_rank *ranks;
    size_t rank_count;
    struct map kernels;
    struct statistics sums; /* only its calls and transfers */
    uint64_t events, lost;
};

void job_add(struct job *job, const char *path, const struct metadata *metadata,
             const struct catalog *catalog, const struct statistics *statistics);

/* On the heap, with the most time first. */
struct job_kernel **job_kernels(const struct job *job);

/* Whether each trace has a rank of its own. Other runs have no straggler. */
bool job_is_of_ranks(const struct job *job);

struct straggler {
    const struct job_rank *rank; /* NULL if none stands out */
    bool is_late;       /* it launches later than the others; otherwise its kernels take longer */
    uint64_t excess_ns; /* over the median of the others */
    uint64_t usual_ns;  /* their device time */
};

struct straggler job_straggler(const struct job *job);

void job_free(struct job *job);
