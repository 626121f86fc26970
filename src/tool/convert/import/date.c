// SPDX-License-Identifier: MIT
#include "tool/convert/import/date.h"

#include <ctype.h>
#include <strings.h>

#define NS_PER_MINUTE (60 * (int64_t)NS_PER_SECOND)

/* Returns how many digits it took: none if there are more than `most`. */
static size_t take_digits(const char **at, size_t most, int *number)
{
    size_t count = strspn(*at, "0123456789");

    *number = 0;
    for (size_t i = 0; count <= most && i < count; i++)
        *number = *number * 10 + *(*at)++ - '0';
    return count <= most ? count : 0;
}

static bool take_word(const char **at, const char *word)
{
    bool is_there = strncasecmp(*at, word, strlen(word)) == 0;

    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static void skip(const char **at, const char *characters)
{
    *at += strspn(*at, characters);
}

/* The number from 1 of a name, whole or in three letters, and else 0. */
static int take_name(const char **at, const char *const *names, int count)
{
    size_t length = 0;

    while (isalpha((unsigned char)(*at)[length]))
        length++;
    for (int i = 0; length >= 3 && i < count; i++) {
        if (strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            skip(at, ".,-/ ");
            return i + 1;
        }
    }
    return 0;
}

static bool take_day(struct date *date, const char **at)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    static const char *const days[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
    int first;

    take_name(at, days, COUNT_OF(days));
    date->month = take_name(at, months, COUNT_OF(months));

    size_t length = take_digits(at, 4, &first);
    char separator = **at;

    if (length == 0 || length == 3 || !separator || !strchr(".,-/ ", separator))
        return false;
    skip(at, ".,-/ ");
    if (length == 4) {
        date->year = first;
        return strchr("-/.", separator) && take_digits(at, 2, &date->month) &&
               *(*at)++ == separator && take_digits(at, 2, &date->day);
    }
    date->day = first;
    if (!date->month && !(date->month = take_name(at, months, COUNT_OF(months)))) {
        if (!strchr("-/.", separator) || !take_digits(at, 2, &date->month) || *(*at)++ != separator)
            return false;
        /* With points, the day comes first everywhere. */
        date->is_open = separator != '.' && date->day != date->month;
    }
    return take_digits(at, 4, &date->year) == 4;
}

static bool take_zone(struct date *date, const char **at)
{
    int hours, minutes = 0;

    date->has_zone = take_word(at, "Z") || take_word(at, "UTC") || take_word(at, "GMT");
    if (**at != '+' && **at != '-')
        return true;

    int sign = *(*at)++ == '-' ? -1 : 1;
    size_t length = take_digits(at, 4, &hours);

    if (length == 4) {
        minutes = hours % 100;
        hours /= 100;
    } else if (length == 0 || length == 3 ||
               (take_word(at, ":") && take_digits(at, 2, &minutes) != 2)) {
        return false;
    }
    date->has_zone = true;
    date->ns -= sign * (hours * 60 + minutes) * NS_PER_MINUTE;
    return hours < 24 && minutes < 60;
}

static bool take_time(struct date *date, const char **at)
{
    int hours, minutes, seconds = 0;

    if (!take_digits(at, 2, &hours) || !take_word(at, ":") || take_digits(at, 2, &minutes) != 2)
        return false;

    bool has_seconds = take_word(at, ":");

    /* By itself, 12:30 may be minutes and seconds. */
    if (has_seconds ? take_digits(at, 2, &seconds) != 2 : !date->year)
        return false;
    if (has_seconds && (take_word(at, ".") || take_word(at, ",")))
        for (int64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)**at); unit /= 10)
            date->ns += (*(*at)++ - '0') * unit;
    while (take_word(at, " ") || take_word(at, "\u202f") || take_word(at, "\u00a0"))
        continue;

    bool is_early = take_word(at, "am"), is_late = take_word(at, "pm");

    if ((is_early || is_late) && (hours < 1 || hours > 12))
        return false;
    if (is_early || is_late)
        hours = hours % 12 + 12 * is_late;
    date->ns += (hours * 60 + minutes) * NS_PER_MINUTE + seconds * (int64_t)NS_PER_SECOND;
    skip(at, " ");
    return (hours < 24 || !date->year) && minutes < 60 && seconds <= 60 &&
           (!date->year || take_zone(date, at));
}

bool date_parse(struct date *date, const char *text)
{
    const char *at = text;

    *date = (struct date){0};
    if (!take_day(date, &at) || !date->year) {
        *date = (struct date){0};
        at = text;
    } else if (!*at) {
        return true;
    } else if (!take_word(&at, "T")) {
        skip(&at, ", ");
    }
    return take_time(date, &at) && !*at;
}

enum date_order date_implied_order(const struct date *date)
{
    return !date->is_open     ? ORDER_UNKNOWN
           : date->day > 12   ? ORDER_DAY_FIRST
           : date->month > 12 ? ORDER_MONTH_FIRST
                              : ORDER_UNKNOWN;
}

bool date_to_ns(const struct date *date, enum date_order order, uint64_t *ns)
{
    bool swaps = date->is_open && order == ORDER_MONTH_FIRST;
    int day = swaps ? date->month : date->day, month = swaps ? date->day : date->month;
    struct tm parts = {.tm_year = date->year - 1900, .tm_mon = month - 1, .tm_mday = day};
    __int128 total = (date->year ? (__int128)timegm(&parts) * NS_PER_SECOND : 0) + date->ns;

    *ns = (uint64_t)total;
    return parts.tm_mday == day && parts.tm_mon == month - 1 && total >= 0 && total <= UINT64_MAX;
}
