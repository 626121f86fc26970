// SPDX-License-Identifier: MIT
#include "util/moment.h"

#include "shared/base/list.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_DIGITS 24 /* that count: times an hour's nanoseconds, they fit 128 bits */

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

static bool scale(unsigned __int128 number, long exponent, uint64_t *ns)
{
    for (; exponent > 0 && number && number <= UINT64_MAX; exponent--)
        number *= 10;
    for (; exponent < 0 && number; exponent++)
        number = (number + (exponent == -1 ? 5 : 0)) / 10;
    *ns = (uint64_t)number;
    return number <= UINT64_MAX;
}

bool parse_amount_of_time(const char *text, uint64_t unit, struct amount_of_time *amount)
{
    unsigned __int128 number = 0;
    size_t digits = 0, significant = 0;
    long exponent = 0;

    *amount = (struct amount_of_time){.is_negative = *text == '-'};
    for (text += *text == '-' || *text == '+';
         isdigit((unsigned char)*text) || (*text == '.' && !amount->has_fraction); text++) {
        if (*text == '.') {
            amount->has_fraction = true;
        } else if (digits++, significant < MAX_DIGITS) {
            number = number * 10 + (unsigned)(*text - '0');
            significant += number != 0;
            exponent -= amount->has_fraction;
        } else {
            exponent += !amount->has_fraction;
        }
    }
    if ((*text | 0x20) == 'e' &&
        isdigit((unsigned char)text[1 + (text[1] == '-' || text[1] == '+')])) {
        long written = strtol(text + 1, (char **)&text, 10);

        exponent += written > 99 ? 99 : written < -99 ? -99 : written;
        amount->has_exponent = true;
    }
    text += strspn(text, " ");
    amount->has_unit = *text;
    if (*text)
        unit = time_unit_named(text);
    else if (!unit)
        unit = amount->has_fraction || amount->has_exponent ? NS_PER_SECOND : 1;
    return digits && unit && scale(number * unit, exponent, &amount->ns);
}
