// SPDX-License-Identifier: MIT
/* Keeps the traces of different jobs from being taken for the ranks of one. */
#pragma once

#include "tool/options/command.h"

#include <glob.h>

#define JOB_TRACE "flyrec.rank%r.dat"
#define JOB_TRACES "flyrec.rank*.dat"
#define ONLY_THE_LATEST_JOB "only the latest job is read"

/*
 * Moves the ranks of all but the latest job to the end of `paths`, and returns how many paths are
 * ahead of those. If any was moved, `remark` says "PATHS are not of the same job as PATH". What
 * cannot be read stays. So does a trace without a rank, such as a recovered one, unless the paths
 * `were_found` and not named, and it is older than the job.
 */
size_t gather_latest_job(char **paths, size_t count, bool were_found, struct error *remark);

/* False, with that remark and then `advice`, if they have the ranks of several jobs. */
bool check_one_job(char *const *paths, size_t count, const char *advice, struct error *error);

/*
 * If the command line names no trace and there is no DEFAULT_TRACE, finds those of ranks. Returns
 * how many are of the latest job, which come first, and says which are not. Unless it is 0,
 * globfree() `found`.
 */
size_t job_find_traces(const struct invocation *invocation, glob_t *found);
