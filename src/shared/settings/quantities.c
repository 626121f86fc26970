// SPDX-License-Identifier: MIT
#include "shared/settings/quantities.h"

#include "shared/base/list.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_TIME_NS (NS_PER_SECOND * NS_PER_SECOND)
#define MAX_DIGITS 24 /* this many digits, times the largest unit, fit 128 bits */

/* The number digits * 10^exponent, as it was written. */
struct written_amount {
    unsigned __int128 digits;
    long exponent;
    bool is_negative, has_fraction, has_exponent;
    const char *unit; /* the text after the number */
};

bool choose_word(const char *text, const char *const *choices, size_t count, size_t *choice)
{
    for (*choice = 0; *choice < count; ++*choice)
        if (strcasecmp(text, choices[*choice]) == 0)
            return true;
    return false;
}

static bool split_amount(const char *text, struct written_amount *amount)
{
    size_t significant = 0;
    bool has_digits = false;

    *amount = (struct written_amount){.is_negative = *text == '-'};
    for (text += *text == '-' || *text == '+';
         isdigit((unsigned char)*text) || (*text == '.' && !amount->has_fraction); text++) {
        has_digits |= *text != '.';
        if (*text == '.') {
            amount->has_fraction = true;
        } else if (significant < MAX_DIGITS) {
            amount->digits = amount->digits * 10 + (unsigned)(*text - '0');
            significant += amount->digits != 0;
            amount->exponent -= amount->has_fraction;
        } else {
            amount->exponent += !amount->has_fraction;
        }
    }
    if ((*text == 'e' || *text == 'E') &&
        isdigit((unsigned char)text[1 + (text[1] == '-' || text[1] == '+')])) {
        long written = strtol(text + 1, (char **)&text, 10);

        amount->exponent += written > 99 ? 99 : written < -99 ? -99 : written;
        amount->has_exponent = true;
    }
    amount->unit = text + strspn(text, " ");
    return has_digits;
}

/* Rounds to the nearest integer. Past 64 bits, it gives UINT64_MAX and returns false. */
static bool multiply_amount(const struct written_amount *amount, uint64_t unit, uint64_t *product)
{
    unsigned __int128 number = amount->digits * unit;
    long exponent = amount->exponent;

    for (; exponent > 0 && number && number <= UINT64_MAX; exponent--)
        number *= 10;
    for (; exponent < 0 && number; exponent++)
        number = (number + (exponent == -1 ? 5 : 0)) / 10;
    *product = number <= UINT64_MAX ? (uint64_t)number : UINT64_MAX;
    return number <= UINT64_MAX;
}

bool parse_fractional_size(const char *text, uint64_t *bytes)
{
    static const char *const units[] = {"",    "B", "B",  "K",   "KB", "KiB", "M",  "MB",
                                        "MiB", "G", "GB", "GiB", "T",  "TB",  "TiB"};
    struct written_amount amount;
    size_t choice;

    if (!split_amount(text, &amount) || amount.is_negative ||
        !choose_word(amount.unit, units, COUNT_OF(units), &choice))
        return false;
    multiply_amount(&amount, 1ull << choice / 3 * 10, bytes);
    return true;
}

bool parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    return (!strpbrk(text, "+eE") && parse_fractional_size(text, bytes) &&
            (!strchr(text, '.') || (*bytes && strpbrk(text, "kKmMgGtT")))) ||
           fail(error, "'%s' is not a size like 64K or 8M", text);
}

uint64_t time_unit_named(const char *name)
{
    static const struct {
        const char *names;
        uint64_t ns;
    } units[] = {
        {"ns nsec nanosecond nanoseconds", 1},
        {"us \u00b5s \u03bcs usec microsecond microseconds", 1000},
        {"ms msec millisecond milliseconds", NS_PER_MS},
        {"s sec secs second seconds", NS_PER_SECOND},
        {"min minute minutes", 60 * NS_PER_SECOND},
        {"h hour hours", 3600 * NS_PER_SECOND},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (struct list list = {.rest = units[i].names}; list_next(&list, " ");)
            if (strcasecmp(name, list.item) == 0)
                return units[i].ns;
    return 0;
}

bool parse_time(const char *text, bool may_be_zero, uint64_t *ns, struct error *error)
{
    struct written_amount amount;
    bool is_number = split_amount(text, &amount);
    /* Only here does "m" mean minutes: in an imported table, 5M may be five million. */
    uint64_t unit = !*amount.unit                       ? NS_PER_SECOND
                    : strcasecmp(amount.unit, "m") == 0 ? 60 * NS_PER_SECOND
                                                        : time_unit_named(amount.unit);

    multiply_amount(&amount, unit, ns);
    *ns = max_u64(*ns, amount.digits != 0);
    return (is_number && unit && *ns < MAX_TIME_NS && (*ns ? !amount.is_negative : may_be_zero)) ||
           fail(error, "'%s' is not a time like 10, 500ms, 2.5s, 5m or 1h", text);
}

bool parse_amount_of_time(const char *text, uint64_t unit, struct amount_of_time *amount)
{
    struct written_amount written;
    bool is_number = split_amount(text, &written);

    *amount = (struct amount_of_time){.is_negative = written.is_negative,
                                      .has_unit = *written.unit,
                                      .has_fraction = written.has_fraction,
                                      .has_exponent = written.has_exponent};
    if (amount->has_unit)
        unit = time_unit_named(written.unit);
    else if (!unit)
        unit = written.has_fraction || written.has_exponent ? NS_PER_SECOND : 1;
    return is_number && unit && multiply_amount(&written, unit, &amount->ns);
}

bool parse_whole_number(const char *text, uint64_t least, uint64_t *number, struct error *error)
{
    const char *end = text;

    return (take_number(&end, number) && !*end && *number >= least) ||
           fail(error, "'%s' is not a whole number from %" PRIu64, text, least);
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
