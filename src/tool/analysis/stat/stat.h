// SPDX-License-Identifier: MIT
/* flyrec stat, and what the live view shares with it. */
#pragma once

#include "tool/analysis/question.h"

struct stat_options {
    struct question question;
    const char *ranks, *by;
    bool commands, histogram, folded;
};

/* Totals of kernels, calls, transfers and other events. The state is a struct summary. */
extern const struct analysis summary_analysis;

/* Sums up the one trace that the options name. Returns the exit status. */
int stat_trace(const struct stat_options *options);
