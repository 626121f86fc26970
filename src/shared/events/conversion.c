// SPDX-License-Identifier: MIT
#include "shared/events/conversion.h"

#include <limits.h>

_Static_assert(sizeof(long) == 8, "%ld, %zd, %jd and %td are taken to have 64 bits");

static int take_digits(const char **at)
{
    uint64_t number = 0;

    if (**at < '0' || **at > '9')
        return NO_NUMBER;
    for (; **at >= '0' && **at <= '9'; ++*at)
        number = min_u64(number * 10 + (uint64_t)(**at - '0'), INT_MAX);
    return (int)number;
}

/* The index that "N$" gives, or NO_ARGUMENT. */
static int take_position(const char **at)
{
    const char *end = *at;
    int number = take_digits(&end);

    if (number <= 0 || *end != '$')
        return NO_ARGUMENT;
    *at = end + 1;
    return number - 1;
}

static int assign_argument(struct conversions *conversions, int position)
{
    conversions->numbered |= position != NO_ARGUMENT;
    conversions->unnumbered |= position == NO_ARGUMENT;
    return position == NO_ARGUMENT ? conversions->next_argument++ : position;
}

static struct amount take_amount(struct conversions *conversions, const char **at)
{
    if (**at != '*')
        return (struct amount){take_digits(at), NO_ARGUMENT};
    ++*at;
    return (struct amount){NO_NUMBER, assign_argument(conversions, take_position(at))};
}

static void take_flags(const char **at, char flags[static 8])
{
    for (size_t count = 0; **at && strchr("-+ #0'I", **at); ++*at)
        if (!strchr(flags, **at))
            flags[count++] = **at;
}

static const char *take_length(const char **at)
{
    static const char *const spellings[][2] = {
        {"hh", "hh"}, {"h", "h"},  {"ll", "ll"}, {"l", "l"},  {"L", "L"},
        {"q", "ll"},  {"j", "ll"}, {"z", "ll"},  {"Z", "ll"}, {"t", "ll"},
    };

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t length = strlen(spellings[i][0]);

        if (strncmp(*at, spellings[i][0], length) == 0) {
            *at += length;
            return spellings[i][1];
        }
    }
    return "";
}

static enum value_kind kind_of(char letter, const char *length)
{
    bool is_long = *length == 'l' || *length == 'L';

    if (letter && strchr("diouxXbB", letter))
        return is_long ? VALUE_LONG : VALUE_INT;
    if (letter && strchr("eEfFgGaA", letter))
        return *length == 'L' || strcmp(length, "ll") == 0 ? VALUE_LONG_DOUBLE : VALUE_DOUBLE;
    if (letter == 's')
        return is_long ? VALUE_WIDE_STRING : VALUE_STRING;
    if (letter == 'p' || letter == 'n')
        return VALUE_POINTER;
    return letter == 'c' ? VALUE_INT : letter == 'm' ? VALUE_ERRNO : VALUE_NONE;
}

static const char *problem_with(const struct conversions *conversions,
                                const struct conversion *conversion)
{
    if (conversion->kind == VALUE_NONE && conversion->letter != '%')
        return "unknown conversion";
    if (conversions->numbered && conversions->unnumbered)
        return "numbered and unnumbered arguments are mixed";
    if (conversion->argument >= MAX_ARGUMENTS || conversion->width.argument >= MAX_ARGUMENTS ||
        conversion->precision.argument >= MAX_ARGUMENTS)
        return "more than 32 arguments";
    return NULL;
}

bool conversions_next(struct conversions *conversions, struct conversion *conversion)
{
    const char *at = strchr(conversions->rest, '%');

    if (!at)
        return false;
    *conversion = (struct conversion){
        .start = at++, .precision = {NO_NUMBER, NO_ARGUMENT}, .argument = NO_ARGUMENT};

    int position = take_position(&at);

    take_flags(&at, conversion->flags);
    conversion->width = take_amount(conversions, &at);
    if (*at == '.') {
        at++;
        conversion->precision = take_amount(conversions, &at);
        if (conversion->precision.number == NO_NUMBER)
            conversion->precision.number = 0;
    }

    const char *length = take_length(&at);

    conversion->letter = *at;
    if (*at == 'C' || *at == 'S') {
        conversion->letter = *at == 'C' ? 'c' : 's';
        length = "l";
    }
    conversion->end = at + 1;
    conversion->kind = kind_of(conversion->letter, length);
    memcpy(conversion->length, length, strlen(length));
    if (conversion->kind == VALUE_ERRNO)
        conversion->argument = ERRNO_ARGUMENT;
    else if (conversion->kind != VALUE_NONE)
        conversion->argument = assign_argument(conversions, position);
    conversions->problem = problem_with(conversions, conversion);
    if (!conversions->problem)
        conversions->rest = conversion->end;
    return !conversions->problem;
}
