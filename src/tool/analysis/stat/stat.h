// SPDX-License-Identifier: MIT
/* flyrec stat, and what the live view shares with it. */
#pragma once

#include "tool/analysis/question.h"
#include "tool/analysis/stat/statistics.h"

struct stat_options {
    struct question question;
    const char *ranks, *by;
    bool commands, histogram;
};

/* The state of summary_analysis. */
struct summary {
    struct statistics statistics;
    /* Set by whoever adds the analysis: */
    bool all_commands; /* and not only those of offload libraries; as text, nothing else */
    bool with_histograms;
};

extern const struct analysis summary_analysis;

/* Sums up the one trace that the options name. Returns the exit status. */
int stat_trace(const struct stat_options *options);
