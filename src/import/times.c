// SPDX-License-Identifier: MIT
#include "import/times.h"

#include "util/moment.h"

#define NEARBY 100 /* times */
#define MANY_SECONDS 1000

/* The years 2009 to 2050, as a spreadsheet counts days. */
#define FIRST_SERIAL_DAY 40000
#define LAST_SERIAL_DAY 55000

void times_look_at(struct times *times, const struct row *row)
{
    const struct cell *cell = &row->roles[ROLE_TS];
    struct date date;

    if (cell->form != FORM_NUMBER && date_parse(&date, cell->text))
        times->implied_orders |= 1u << date_implied_order(&date);
    else
        column_add(times->numbers, cell, row->line);
}

static bool read_date(struct times *times, const struct rows *rows, const struct row *row,
                      const struct date *date, struct error *error)
{
    const char *text = row->roles[ROLE_TS].text;
    unsigned implied = times->implied_orders & ~(1u << ORDER_UNKNOWN);
    enum date_order order = times->order                         ? times->order
                            : implied == 1u << ORDER_DAY_FIRST   ? ORDER_DAY_FIRST
                            : implied == 1u << ORDER_MONTH_FIRST ? ORDER_MONTH_FIRST
                                                                 : ORDER_UNKNOWN;

    times->dates += date->year != 0;
    times->zoned_dates += date->has_zone;
    if (date->is_open && !order)
        return fail_at(rows, row->line, error,
                       "'%s' may have the day or the month first; give --date-order dmy or mdy",
                       text);
    return date_to_ns(date, order, row->time) ||
           fail_at(rows, row->line, error, "'%s' is no day from 1970 to 2553", text);
}

static void note_bare(struct bare_times *bare, const struct row *row)
{
    if (!*row->time)
        return;
    bare->most = max_u64(bare->most, *row->time);
    if (!bare->text || *row->time < bare->least)
        *bare = (struct bare_times){*row->time, bare->most, row->line, row->roles[ROLE_TS].text};
}

bool times_read(struct times *times, const struct rows *rows, const struct row *row,
                struct error *error)
{
    const struct cell *cell = &row->roles[ROLE_TS];
    struct amount_of_time amount = {0};
    struct numeral numeral;
    struct date date;

    if (cell->form != FORM_NUMBER && date_parse(&date, cell->text))
        return read_date(times, rows, row, &date, error);

    bool is_time = numeral_read(&numeral, cell->text,
                                cell->form == FORM_NUMBER ? MARK_POINT : times->numbers->mark) &&
                   parse_amount_of_time(numeral.text, times->unit, &amount);
    bool is_bare = !amount.has_unit && !times->unit;

    if (is_bare && amount.has_exponent && !strchr(strpbrk(numeral.text, "eE"), '-'))
        return fail_at(
            rows, row->line, error,
            "ts '%.60s' may be nanoseconds that a spreadsheet has rounded, or seconds; save "
            "all its digits, or give --time-unit",
            cell->text);
    if (!is_time)
        return fail_at(rows, row->line, error,
                       "ts '%.60s' is not a time like 1500 (nanoseconds), 1.5 (seconds), 1.5ms or "
                       "2024-03-01T12:00:00Z, below 2^64 ns",
                       cell->text);
    if (amount.is_negative && amount.ns)
        return fail_at(rows, row->line, error, "ts '%.60s' is negative; a trace begins at 0",
                       cell->text);
    *row->time = amount.ns;
    times->has_fractions |=
        is_bare && (amount.has_fraction || amount.has_exponent) && amount.ns % NS_PER_SECOND;
    if (is_bare)
        note_bare(amount.has_fraction || amount.has_exponent ? &times->decimal : &times->whole,
                  row);
    return true;
}

static bool check_seconds(const struct times *times, const struct rows *rows, struct error *remark,
                          struct error *error)
{
    const struct bare_times *decimal = &times->decimal;
    uint64_t least = decimal->least / NS_PER_SECOND, most = decimal->most / NS_PER_SECOND;

    if (!times->has_fractions && most >= MANY_SECONDS)
        return fail_at(
            rows, decimal->line, error,
            "ts '%s' would be seconds, but no ts has a fraction, so they may be nanoseconds; "
            "give --time-unit",
            decimal->text);
    if (!times->has_fractions)
        remark_at(rows, decimal->line, remark,
                  "ts '%s' was taken for seconds, since it has a point", decimal->text);
    else if (rows->delimiter && least >= FIRST_SERIAL_DAY && most <= LAST_SERIAL_DAY)
        remark_at(rows, decimal->line, remark,
                  "ts '%s' was taken for seconds; if it is a spreadsheet's date, save it formatted "
                  "as one",
                  decimal->text);
    return true;
}

bool times_check_units(const struct times *times, const struct rows *rows, struct error *remark,
                       struct error *error)
{
    const struct bare_times *whole = &times->whole, *decimal = &times->decimal;

    if (!whole->text || !decimal->text)
        return !decimal->text || check_seconds(times, rows, remark, error);
    if (whole->least / NEARBY <= decimal->most / NS_PER_SECOND)
        return fail_at(rows, whole->line, error,
                       "ts '%s' would be nanoseconds, but '%s' on line %" PRIu64
                       " seconds; give --time-unit s if all are seconds",
                       whole->text, decimal->text, decimal->line);
    remark_at(rows, whole->line, remark,
              "ts '%s' was taken for nanoseconds, and '%s' on line %" PRIu64
              " for seconds; --time-unit gives both one unit",
              whole->text, decimal->text, decimal->line);
    return true;
}
