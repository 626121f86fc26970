// SPDX-License-Identifier: MIT
/* What changes when flyrec is one of the ranks of a job. */
#pragma once

#include "tool/options/command.h"

#include <glob.h>

#define JOB_TRACE "flyrec.rank%r.dat"
#define JOB_TRACES "flyrec.rank*.dat"

/* The name of the trace that `record` writes. It warns of one that the other ranks share. */
const char *job_trace_name(const struct request *request);

/*
 * If the request names no trace and there is no DEFAULT_TRACE, finds those of ranks. Returns how
 * many are of the latest job, which come first, and says which are not. Unless it is 0, globfree()
 * `found`.
 */
size_t job_find_traces(const struct request *request, glob_t *found);

/*
 * If --rank leaves this rank out, becomes the program, and returns only the exit status of a
 * failure to. Otherwise it returns 0.
 */
int job_step_aside(const struct request *request);
