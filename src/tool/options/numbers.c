// SPDX-License-Identifier: MIT
#include "tool/options/numbers.h"

#include "shared/base/list.h"

#include <inttypes.h>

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
