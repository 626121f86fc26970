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
    int year;       /* 0 for a time of day alone */
    int day, month; /* if `is_open`, as they came */
    bool is_open;   /* they could be the other way round, as in 01/02/2024 */
    bool has_zone;
    int64_t ns; /* into the day, less the zone's offset */
};

/* False unless it has the form of one. */
bool date_parse(struct date *date, const char *text);

/* The order that its numbers leave as the only one, if any. */
enum date_order date_implied_order(const struct date *date);

/* Since 1970, and in UTC without a zone. False if there is no such day, or it is past 64 bits. */
bool date_to_ns(const struct date *date, enum date_order order, uint64_t *ns);
