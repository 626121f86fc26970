// SPDX-License-Identifier: MIT
#include "tool/convert/import/date.h"

#include "shared/base/list.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define NS_PER_MINUTE (60 * (int64_t)NS_PER_SECOND)

/* Moves `at` past what matches strptime()'s format. flyrec never leaves the C locale. */
static bool take(const char **at, const char *format, struct tm *parts)
{
    const char *end = strptime(*at, format, parts);

    *at = end ? end : *at;
    return end;
}

static bool take_word(const char **at, const char *word)
{
    bool is_there = strncasecmp(*at, word, strlen(word)) == 0;

    *at += is_there ? strlen(word) : 0;
    return is_there;
}

/* Returns the length of the day that `text` begins with, or 0. */
static size_t read_day(struct date *date, const char *text)
{
    /* With points, the day comes first in every country. "%bt" is for "Sept". */
    static const struct {
        const char *format;
        bool is_ambiguous, has_name;
    } layouts[] = {
        {.format = "%Y-%m-%d"},
        {.format = "%Y/%m/%d"},
        {.format = "%Y.%m.%d"},
        {.format = "%d.%m.%Y"},
        {.format = "%d/%m/%Y", .is_ambiguous = true},
        {.format = "%m/%d/%Y", .is_ambiguous = true},
        {.format = "%d-%m-%Y", .is_ambiguous = true},
        {.format = "%m-%d-%Y", .is_ambiguous = true},
        {.format = "%d %b %Y", .has_name = true},
        {.format = "%b %d %Y", .has_name = true},
        {.format = "%d %bt %Y", .has_name = true},
        {.format = "%bt %d %Y", .has_name = true},
    };
    char spaced[32] = "";

    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        /* Any punctuation may stand around a month's name. */
        if (layouts[i].has_name && !*spaced)
            for (size_t n = 0; text[n] && n + 1 < sizeof spaced; n++)
                spaced[n] = strchr(".,-/", text[n]) ? ' ' : text[n];

        struct tm parts = {0};
        const char *start = layouts[i].has_name ? spaced : text, *end = start;

        /* strptime() takes "24" for a year, and "4" out of "45" for a day. */
        if (!take(&end, layouts[i].format, &parts) || parts.tm_year + 1900 < 1000 ||
            isdigit((unsigned char)*end))
            continue;

        bool swaps = layouts[i].format[1] == 'm';

        date->year = parts.tm_year + 1900;
        date->day = swaps ? parts.tm_mon + 1 : parts.tm_mday;
        date->month = swaps ? parts.tm_mday : parts.tm_mon + 1;
        date->is_ambiguous = layouts[i].is_ambiguous && date->day != date->month;
        return (size_t)(end - start);
    }
    return 0;
}

/* Not strptime()'s %z, which refuses the one-digit hour of "GMT+1". */
static bool take_zone(struct date *date, const char **at)
{
    struct tm zone = {0};

    date->has_zone = take_word(at, "Z") || take_word(at, "UTC") || take_word(at, "GMT");
    if (**at != '+' && **at != '-')
        return true;

    int sign = *(*at)++ == '-' ? -1 : 1;

    date->has_zone = strspn(*at, DIGITS) == 4 ? take(at, "%H%M", &zone)
                                              : take(at, "%H:%M", &zone) || take(at, "%H", &zone);
    date->ns -= sign * (zone.tm_hour * 60 + zone.tm_min) * NS_PER_MINUTE;
    return date->has_zone;
}

/* Reads a colon and two digits. With one digit, the file may have been cut short. */
static bool take_part(const char **at, const char *format, struct tm *parts)
{
    return **at == ':' && strspn(*at + 1, DIGITS) == 2 && take(at, format, parts);
}

static bool take_time(struct date *date, const char **at)
{
    struct tm parts = {0};
    uint64_t hours; /* not %H: without a date, 25:00:00 is a time */

    if (!take_number(at, &hours) || hours >= (date->year ? 24 : 100) ||
        !take_part(at, ":%M", &parts))
        return false;

    bool has_seconds = take_part(at, ":%S", &parts);

    /* By itself, 12:30 may be minutes and seconds. */
    if (!has_seconds && !date->year)
        return false;
    if (has_seconds && (take_word(at, ".") || take_word(at, ",")))
        for (int64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)**at); unit /= 10)
            date->ns += (*(*at)++ - '0') * unit;
    while (take_word(at, " ") || take_word(at, "\u202f") || take_word(at, "\u00a0"))
        continue;

    bool is_pm = take_word(at, "pm");

    if (is_pm || take_word(at, "am")) {
        if (hours < 1 || hours > 12)
            return false;
        hours = hours % 12 + 12 * is_pm;
    }
    date->ns += ((int64_t)hours * 60 + parts.tm_min) * NS_PER_MINUTE +
                parts.tm_sec * (int64_t)NS_PER_SECOND;
    *at += strspn(*at, " ");
    return parts.tm_sec <= 60 && (!date->year || take_zone(date, at));
}

bool date_parse(struct date *date, const char *text)
{
    const char *at = text + strspn(text, DIGITS);

    /* Most timestamps are plain numbers, and strptime() is slow. */
    if (!*at || (*at == '.' && !at[1 + strspn(at + 1, DIGITS)]))
        return false;
    *date = (struct date){0};
    at = text;
    if (isalpha((unsigned char)*at) && take(&at, "%a", &(struct tm){0})) {
        while (isalpha((unsigned char)*at)) /* the rest of "Tues" */
            at++;
        at += strspn(at, ".,-/ ");
    }
    at += read_day(date, at);
    if (!date->year)
        at = text;
    else if (!*at)
        return true;
    else if (!take_word(&at, "T"))
        at += strspn(at, ", ");
    return take_time(date, &at) && !*at;
}

enum date_order date_implied_order(const struct date *date)
{
    return !date->is_ambiguous ? ORDER_UNKNOWN
           : date->day > 12    ? ORDER_DAY_FIRST
           : date->month > 12  ? ORDER_MONTH_FIRST
                               : ORDER_UNKNOWN;
}

bool date_to_ns(const struct date *date, enum date_order order, uint64_t *ns)
{
    bool swaps = date->is_ambiguous && order == ORDER_MONTH_FIRST;
    int day = swaps ? date->month : date->day, month = swaps ? date->day : date->month;
    struct tm parts = {.tm_year = date->year - 1900, .tm_mon = month - 1, .tm_mday = day};
    __int128 total = (date->year ? (__int128)timegm(&parts) * NS_PER_SECOND : 0) + date->ns;

    *ns = (uint64_t)total;
    return parts.tm_mday == day && parts.tm_mon == month - 1 && total >= 0 && total <= UINT64_MAX;
}
