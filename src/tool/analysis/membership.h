// SPDX-License-Identifier: MIT
/*
 * Which traces are ranks of the same job. Sizes and the launchers' ids tell jobs apart where they
 * differ. Otherwise the traces that are closest in time are joined first, and a job never gets one
 * rank twice. The traces that others have replaced take part, so a rank that was not written
 * again stays with its own job, however soon the next one followed.
 */
#pragma once

#include "tracedat/metadata.h"

struct member {
    uint64_t rank;
    uint64_t size;              /* of the job; 0 if it is not known */
    uint64_t id, port, context; /* digests of the launcher's variables; 0 without those */
    uint64_t host, command;     /* digests too */
    uint64_t start, end;        /* in its host's real time */
    uint64_t written;           /* by the file system's clock, which hosts may share */
    bool knows_job;             /* false in a trace of 0.1.0, which has only the rank */
    bool is_replaced;

    size_t job; /* set by members_group(): the same number for the ranks of one job */
};

/* False if the trace is of no rank. */
bool member_from_metadata(struct member *member, const struct metadata *metadata, uint64_t written);

/* When its run began, by the file system's clock. */
uint64_t member_start_by_file(const struct member *member);

/* Returns the job that ended last, of those with a member that is not replaced. There is one. */
size_t members_group(struct member *members, size_t count);
