// SPDX-License-Identifier: MIT
/* The column of times. Each is looked at, and then, when the columns are settled, read. */
#pragma once

#include "tool/convert/import/columns.h"
#include "tool/convert/import/date.h"

/* Set the first three, and zero the rest. */
struct times {
    struct column *numbers; /* those that are no dates */
    uint64_t unit;          /* of those that have none; or 0 */
    enum date_order order;  /* the user's */

    unsigned implied_orders;
    uint64_t dates, zoned_dates;
    /* Among the times without a unit: */
    struct bare_times {
        uint64_t least, most; /* in nanoseconds, leaving out 0 */
        uint64_t line;
        const char *text; /* of the least */
    } whole, decimal;
    bool has_fractions; /* other than .0 */
    /* The first date, the first time that is too small to be one, and the latest time of day: */
    struct sample_time {
        uint64_t ns, line;
        const char *text;
    } dated, undated, time_of_day;
    struct error past_midnight;
};

void times_look_at(struct times *times, const struct row *row);

/* Fills in the row's time. */
bool times_read(struct times *times, const struct rows *rows, const struct row *row,
                struct error *error);

/*
 * A decimal point makes seconds of nanoseconds, and programs add and drop it freely: 2.0 is saved
 * as 2, and 1000 as 1000.0. Fails if that is likely, and fills in `remark` if it is possible.
 */
bool times_check_units(const struct times *times, const struct rows *rows, struct error *remark,
                       struct error *error);

/* Fills in `remark` if the times may count from another moment than they were taken to. */
void times_remark_on_origin(const struct times *times, const struct rows *rows,
                            struct error *remark);
