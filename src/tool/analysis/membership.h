// SPDX-License-Identifier: MIT
/*
 * Decides which traces are ranks of the same job. Traces whose job sizes or launcher ids differ are
 * of different jobs. Otherwise the traces that are closest in time are joined first, and a job
 * never gets the same rank twice. Replaced traces (NAME.old) take part too, so that a rank which
 * the next job did not write again is still grouped with its own job.
 */
#pragma once

#include "tracedat/metadata.h"

#include <sys/stat.h>

/* One trace, as a possible member of a job. */
struct member {
    uint64_t rank;
    uint64_t size;              /* of the job; 0 if it is not known */
    uint64_t id, port, context; /* digests of the launcher's variables; 0 without those */
    uint64_t host, command;     /* digests of the host name and the command line */
    uint64_t start, end;        /* in its host's real time */
    uint64_t written;           /* the file's mtime; hosts may share a file system's clock */
    bool knows_job;             /* false in a trace of 0.1.0, which has only the rank */
    bool is_replaced;           /* it is a NAME.old */

    size_t job; /* set by members_group(): the same number for the ranks of one job */
};

/* `status` is of the trace's file. Returns false if the trace has no rank. */
bool member_from_metadata(struct member *member, const struct metadata *metadata,
                          const struct stat *status);

/* When its run began, by the file system's clock. */
uint64_t member_start_by_file(const struct member *member);

/* Sets each `job`. Returns that of the last member to end, of those not replaced; one must exist.
 */
size_t members_group(struct member *members, size_t count);
