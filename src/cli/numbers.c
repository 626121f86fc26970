// SPDX-License-Identifier: MIT
#include "cli/numbers.h"

#include "schema/list.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define MAX_DURATION_NS 1e18

bool parse_duration(const char *option, const char *text, uint64_t *ns, struct error *error)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    char *unit;
    double number = text ? strtod(text, &unit) : 0;

    for (size_t i = 0; text && i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && number > 0 &&
            number * units[i].ns < MAX_DURATION_NS) {
            *ns = (uint64_t)ceil(number * units[i].ns);
            return true;
        }
    }
    return !text ||
           fail(error, "%s: '%s' is not a time like 10, 500ms, 2.5s, 5m or 1h", option, text);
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
