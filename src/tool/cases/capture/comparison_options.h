// SPDX-License-Identifier: MIT
/* The options of the commands that compare captured cases: replay and diff. */
#pragma once

#include "tool/options/command.h"
#include "tool/reader/compare.h"

struct comparison_options {
    struct invocation invocation;
    const char *dataset, *rtol, *atol, *ulp, *itol;
};

extern const struct option_row comparison_options[];

static inline bool comparison_options_were_given(const struct comparison_options *options)
{
    return options->dataset || options->rtol || options->atol || options->ulp || options->itol;
}

bool comparison_tolerance(const struct comparison_options *options, struct tolerance *tolerance,
                          struct error *error);
