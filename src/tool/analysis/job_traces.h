// SPDX-License-Identifier: MIT
/* Keeps the traces of different jobs from being taken for the ranks of one. */
#pragma once

#include "tool/options/command.h"

#include <glob.h>

#define JOB_TRACE "flyrec.rank%r.dat"
#define JOB_TRACES "flyrec.rank*.dat"
#define ONLY_THE_LATEST_JOB "only the latest job is read"

/*
 * Moves the ranks of all but the latest job to the end of `paths`, and returns how many paths stay
 * in front. If any was moved, `remark` says "PATHS are not of the same job as PATH". A file that
 * cannot be read stays. So does a trace without a rank, such as a recovered one, unless it is older
 * than the job and the paths `were_found` by flyrec rather than named by the user.
 */
size_t gather_latest_job(char **paths, size_t count, bool were_found, struct error *remark);

/* Fails, with that same remark and then `advice`, if the traces are ranks of several jobs. */
bool check_one_job(char *const *paths, size_t count, const char *advice, struct error *error);

/*
 * If the command line names no trace and there is no DEFAULT_TRACE, globs JOB_TRACES. Returns how
 * many of the paths are of the latest job; those come first, and a message names the rest. Unless
 * the result is 0, the caller must globfree() `found`.
 */
size_t job_find_traces(const struct invocation *invocation, glob_t *found);
