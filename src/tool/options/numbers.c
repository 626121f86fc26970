// SPDX-License-Identifier: MIT
#include "tool/options/numbers.h"

#include "shared/base/list.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

bool parse_duration(const char *option, const char *text, uint64_t *ns, struct error *error)
{
    struct error cause;

    return !text || parse_time(text, false, ns, &cause) ||
           fail(error, "%s: %s", option, cause.message);
}

bool parse_count(const char *option, const char *text, uint64_t least, uint64_t *count,
                 struct error *error)
{
    const char *end = text;

    return !text || (take_number(&end, count) && !*end && *count >= least) ||
           fail(error, "%s: '%s' is not a whole number from %" PRIu64, option, text, least);
}

static bool parse_margin(const char *option, const char *text, double *margin, struct error *error)
{
    char *end;

    if (!text)
        return true;
    *margin = strtod(text, &end);
    return (end != text && !*end && isfinite(*margin) && *margin >= 0) ||
           fail(error, "%s: '%s' is not a number from 0, like 1e-5", option, text);
}

bool parse_tolerance(const struct request *request, struct tolerance *tolerance,
                     struct error *error)
{
    return parse_margin("--rtol", request->rtol, &tolerance->relative, error) &&
           parse_margin("--atol", request->atol, &tolerance->absolute, error) &&
           parse_count("--ulp", request->ulp, 0, &tolerance->ulp, error);
}
