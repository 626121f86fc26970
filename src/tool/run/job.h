// SPDX-License-Identifier: MIT
/* What changes when flyrec is one of the ranks of a job. */
#pragma once

#include "tool/analysis/job_traces.h"

/* The name of the trace that `record` writes, given -o and --rank. It warns of a shared name. */
const char *job_trace_name(const char *name, const char *ranks);

/*
 * If --rank leaves this rank out, becomes the program, and returns only the exit status of a
 * failure to. Otherwise it returns 0.
 */
int job_step_aside(const char *ranks, char **program);
