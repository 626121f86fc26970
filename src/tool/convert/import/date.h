// SPDX-License-Identifier: MIT
/* Dates and times of day, in ISO 8601 and in the forms that spreadsheets turn that into. */
#pragma once

#include "shared/base/basics.h"

enum date_order {
    ORDER_UNKNOWN,
    ORDER_DAY_FIRST,
    ORDER_MONTH_FIRST,
};

struct date {
    int year;          /* 0 for a time of day alone */
    int day, month;    /* if `is_ambiguous`, the first number and the second */
    bool is_ambiguous; /* the month may come first, as in 01/02/2024 */
    bool has_zone;
    int64_t ns; /* since midnight, less the zone's offset */
};

/* Returns false if the text is neither a date nor a time of day. */
bool date_parse(struct date *date, const char *text);

/* The order that a number above 12 proves, or ORDER_UNKNOWN. */
enum date_order date_implied_order(const struct date *date);

/*
 * Gives the nanoseconds since 1970. A date without a zone is taken as UTC. Returns false if there
 * is no such day, or the result does not fit 64 bits.
 */
bool date_to_ns(const struct date *date, enum date_order order, uint64_t *ns);
