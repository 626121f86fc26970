// SPDX-License-Identifier: MIT
#include "shared/settings/quantities.h"

#include "shared/base/list.h"

#include <locale.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_TIME_NS 1e18

bool choose_word(const char *text, const char *const *choices, size_t count, size_t *choice)
{
    for (*choice = 0; *choice < count; ++*choice)
        if (strcasecmp(text, choices[*choice]) == 0)
            return true;
    return false;
}

bool parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    static const char *const units[] = {"",    "B", "B",  "K",   "KB", "KiB", "M",  "MB",
                                        "MiB", "G", "GB", "GiB", "T",  "TB",  "TiB"};
    const char *unit = text;
    uint64_t number;
    size_t choice;

    if (!take_number(&unit, &number) ||
        !choose_word(unit + (*unit == ' '), units, COUNT_OF(units), &choice))
        return fail(error, "'%s' is not a size like 64K or 8M", text);

    size_t shift = choice / 3 * 10;

    *bytes = number > UINT64_MAX >> shift ? UINT64_MAX : number << shift;
    return true;
}

bool parse_time(const char *text, bool may_be_zero, uint64_t *ns, struct error *error)
{
    static const char *const units[] = {"", "s", "ms", "m", "min", "h"};
    static const double factors[] = {1e9, 1e9, 1e6, 60e9, 60e9, 3600e9};
    /* glibc allocates nothing for this one. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *unit = NULL;
    double number = plain ? strtod_l(text, &unit, plain) : 0;
    size_t choice;

    if (plain)
        freelocale(plain);
    if (!unit || unit == text || !choose_word(unit, units, COUNT_OF(units), &choice) ||
        !(number * factors[choice] < MAX_TIME_NS) || number < 0 || (number == 0 && !may_be_zero))
        return fail(error, "'%s' is not a time like 10, 500ms, 2.5s, 5m or 1h", text);
    *ns = max_u64((uint64_t)(number * factors[choice] + 0.5), number > 0);
    return true;
}

static bool take_range(const char **text, uint64_t *first, uint64_t *last)
{
    if (**text == '*')
        return *++*text != '*';
    if (!take_number(text, first))
        return false;
    if (**text != '-')
        *last = *first;
    else if (*++*text >= '0' && **text <= '9' && !take_number(text, last))
        return false;
    return *first <= *last && *last <= UINT32_MAX;
}

bool parse_range(const char *text, uint64_t *first, uint64_t *last)
{
    if (!take_number(&text, first))
        return false;
    *last = *first;
    if (*text == '-' && *++text == '\0')
        *last = UINT64_MAX;
    else if (text[-1] == '-' && !take_number(&text, last))
        return false;
    return *text == '\0' && *first <= *last;
}

bool ranges_have(const char *ranges, uint64_t number)
{
    uint64_t first, last;

    for (struct list list = {.rest = ranges}; list_next(&list, ",");)
        if (parse_range(list.item, &first, &last) && number >= first && number <= last)
            return true;
    return false;
}

bool parse_items(const char *text, uint32_t first[static 3], uint32_t last[static 3],
                 struct error *error)
{
    const char *at = text;
    bool sound = true;

    for (size_t axis = 0; axis < 3; axis++) {
        uint64_t from = 0, to = UINT32_MAX;

        if (axis == 0 || (*at == 'x' && at++))
            sound &= take_range(&at, &from, &to);
        first[axis] = (uint32_t)from;
        last[axis] = (uint32_t)to;
    }
    return (sound && !*at) ||
           fail(error, "'%s' is not a range like 5, 0-63 or, on two axes, 0-15x3", text);
}
