// SPDX-License-Identifier: MIT
#include "tool/cases/capture/comparison_options.h"

#include "shared/settings/quantities.h"

#include <math.h>
#include <stdlib.h>

// clang-format off
const struct option_row comparison_options[] = {
    {"dataset", 0, "NAME", TEXT_IN(struct comparison_options, dataset), .help = "only this set of cases"},
    {"rtol", 0, "X", TEXT_IN(struct comparison_options, rtol),
     .help = "floating-point values may differ by X times the expected one,"},
    {"atol", 0, "X", TEXT_IN(struct comparison_options, atol), .help = "plus X,"},
    {"ulp", 0, "N", TEXT_IN(struct comparison_options, ulp), .help = "or by N units in the last place"},
    {0}};
// clang-format on

static bool parse_margin(const char *option, const char *text, double *margin, struct error *error)
{
    char *end;

    if (!text)
        return true;
    *margin = strtod(text, &end);
    return (end != text && !*end && isfinite(*margin) && *margin >= 0) ||
           fail(error, "%s: '%s' is not a number from 0, like 1e-5", option, text);
}

bool comparison_tolerance(const struct comparison_options *options, struct tolerance *tolerance,
                          struct error *error)
{
    return parse_margin("--rtol", options->rtol, &tolerance->relative, error) &&
           parse_margin("--atol", options->atol, &tolerance->absolute, error) &&
           (!options->ulp || parse_whole_number(options->ulp, 0, &tolerance->ulp, error) ||
            blame_option("--ulp", error));
}
