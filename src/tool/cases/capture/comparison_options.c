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
    {"itol", 0, "[TYPE=]N", TEXT_IN(struct comparison_options, itol),
     .help = "integers, or those of TYPE's size, may differ by N"},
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

/* A list with commas, in which a later term overrides an earlier one. */
static bool parse_integer_margins(const char *text, struct tolerance *tolerance,
                                  struct error *error)
{
    for (const char *term = text; term;) {
        size_t length = strcspn(term, "=,");
        bool has_type = term[length] == '=';
        struct element type = element_named(term, has_type ? length : 0);
        const char *number = has_type ? term + length + 1 : term;
        char *end;
        double margin = strtod(number, &end);

        if (has_type &&
            (type.scalar == SCALAR_UNKNOWN || scalar_is_real(type.scalar) || type.lanes != 1))
            return fail(error, "--itol: '%.*s' is not char, short, int or long", (int)length, term);
        if (end == number || (*end && *end != ',') || !(margin >= 0 && margin < 0x1p64) ||
            margin != floor(margin))
            return fail(error, "--itol: '%s' is not a whole number from 0, like 1 or long=1e6",
                        text);
        for (size_t size = 1; size < COUNT_OF(tolerance->integer); size *= 2)
            if (!has_type || size == scalar_size(type.scalar))
                tolerance->integer[size] = (uint64_t)margin;
        term = *end ? end + 1 : NULL;
    }
    return true;
}

bool comparison_tolerance(const struct comparison_options *options, struct tolerance *tolerance,
                          struct error *error)
{
    return parse_margin("--rtol", options->rtol, &tolerance->relative, error) &&
           parse_margin("--atol", options->atol, &tolerance->absolute, error) &&
           parse_integer_margins(options->itol, tolerance, error) &&
           (!options->ulp || parse_whole_number(options->ulp, 0, &tolerance->ulp, error) ||
            blame_option("--ulp", error));
}
