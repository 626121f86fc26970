// SPDX-License-Identifier: MIT
#include "tool/convert/import/columns.h"

#include "util/alloc.h"

#include <stdlib.h>

struct column *column_of(struct columns *columns, uint64_t event, uint32_t key)
{
    struct column *column = map_get(&columns->by_key, event ^ key);

    if (!column) {
        map_set(&columns->by_key, event ^ key, column = xzalloc(sizeof *column));
        column->is_role = key < ROLES;
        column->key = key;
    }
    return column;
}

static unsigned kinds_in_array(const char *text)
{
    unsigned kinds = 0;

    for (char *end; *text++ != ']' && *text != ']'; text = end) {
        bool is_high = strtoull(text, &end, 10) >> 63;

        kinds |= *text == '-' ? NUMBER_NEGATIVE : is_high ? NUMBER_HUGE : 0;
    }
    return kinds;
}

void column_add(struct column *column, const struct cell *cell, uint64_t line)
{
    struct numeral numeral;

    column->forms |= 1u << cell->form;
    column->longest = max_u64(column->longest, strlen(cell->text));
    if (cell->form == FORM_NUMBERS)
        column->read_with[MARK_POINT].kinds |= kinds_in_array(cell->text);
    if (cell->form == FORM_NUMBER)
        column->read_with[MARK_POINT].kinds |= number_kind_of(cell->text);
    if (cell->form != FORM_CELL && !(cell->form == FORM_STRING && column->is_role))
        return;
    if (!column->example && strpbrk(cell->text, ".,")) {
        column->example = cell->text;
        column->example_line = line;
    }
    bool is_number = false;

    for (enum mark mark = MARK_POINT; mark <= MARK_COMMA; mark++) {
        struct reading *reading = &column->read_with[mark];
        unsigned kinds = !numeral_read(&numeral, cell->text, mark) ? NUMBER_NOT
                         : column->is_role                         ? 0
                                                                   : number_kind_of(numeral.text);

        reading->kinds |= kinds;
        reading->has_mark |= numeral.has_mark;
        reading->has_other_mark |= numeral.has_other_mark;
        is_number |= !(kinds & NUMBER_NOT);
    }
    column->has_number |= is_number;
    if (!is_number && !column->stranger) {
        column->stranger = cell->text;
        column->stranger_line = line;
    }
}

static bool suits(const struct column *column, enum mark mark)
{
    return !(column->read_with[mark].kinds & NUMBER_NOT);
}

/* A bit for each mark that some column has no other reading than with. */
static unsigned evidence_in(const struct columns *columns)
{
    unsigned evidence = 0;

    map_for_each (slot, &columns->by_key) {
        const struct column *column = slot->value;

        for (enum mark mark = MARK_POINT; mark <= MARK_COMMA; mark++)
            /* Points between groups alone prove nothing: addresses and versions have them. */
            if (suits(column, mark) && !suits(column, MARK_COMMA - mark) &&
                (column->read_with[mark].has_mark || (column->read_with[mark].has_other_mark &&
                                                      (mark == MARK_POINT || column->is_role))))
                evidence |= 1u << mark;
    }
    return evidence;
}

/* MARK_UNKNOWN if it could be read with either, and would then differ. */
static enum mark mark_of(const struct column *column, char delimiter, enum mark given,
                         unsigned evidence)
{
    enum mark shown = evidence == 1u << MARK_POINT   ? MARK_POINT
                      : evidence == 1u << MARK_COMMA ? MARK_COMMA
                                                     : MARK_UNKNOWN;

    if (!column->example || given != MARK_UNKNOWN)
        return column->example ? given : MARK_POINT;
    if (!suits(column, MARK_COMMA))
        return MARK_POINT;
    if (!suits(column, MARK_POINT))
        return column->is_role || shown == MARK_COMMA ||
                       (evidence >> MARK_COMMA && delimiter == ';')
                   ? MARK_COMMA
                   : MARK_POINT;
    if (shown != MARK_UNKNOWN)
        return shown;

    /* A semicolon is the delimiter where the comma is taken. */
    enum mark usual = delimiter == ';' ? MARK_COMMA : MARK_POINT;

    return column->read_with[usual].has_other_mark || (evidence && delimiter == ';') ? MARK_UNKNOWN
                                                                                     : usual;
}

/* 0 if no one type holds them all exactly. */
static unsigned type_of_numbers(unsigned kinds)
{
    if ((kinds & NUMBER_NOT) || ((kinds & NUMBER_NEGATIVE) && (kinds & (NUMBER_HUGE | NUMBER_HEX))))
        return 0;
    if (kinds & NUMBER_REAL)
        return kinds & (NUMBER_LARGE | NUMBER_HEX) ? 0 : FLYREC_DAT_DOUBLE;
    return kinds & NUMBER_HEX    ? FLYREC_DAT_HEX
           : kinds & NUMBER_HUGE ? FLYREC_DAT_U64
                                 : FLYREC_DAT_S64;
}

static unsigned type_of(const struct column *column)
{
    unsigned forms = column->forms & ~(1u << FORM_NULL);
    unsigned numbers = type_of_numbers(column->read_with[column->mark].kinds);

    if (forms == 1u << FORM_CELL)
        return numbers ? numbers : FLYREC_DAT_STRING;
    if (!forms || forms == 1u << FORM_STRING)
        return FLYREC_DAT_STRING;
    if (numbers && forms == 1u << FORM_NUMBERS)
        return numbers == FLYREC_DAT_U64 ? FLYREC_DAT_U64_ARRAY : FLYREC_DAT_S64_ARRAY;
    return numbers && forms == 1u << FORM_NUMBER ? numbers : WRITTEN_JSON;
}

bool columns_settle(struct columns *columns, const struct rows *rows, enum mark given,
                    struct error *error)
{
    unsigned evidence = evidence_in(columns);
    const struct column *open = NULL;

    map_for_each (slot, &columns->by_key) {
        struct column *column = slot->value;

        column->mark = mark_of(column, rows->delimiter, given, evidence);
        if (column->mark != MARK_UNKNOWN)
            column->type = type_of(column);
        else if (!open || column->example_line < open->example_line)
            open = column;
    }
    return !open || fail_at(rows, open->example_line, error,
                            "'%s' may have a decimal mark or a thousands separator; "
                            "give --decimal point or --decimal comma",
                            open->example);
}

void columns_remark_on_text(const struct columns *columns, const struct rows *rows,
                            struct error *remark)
{
    const struct column *first = NULL;
    struct map with_numbers = {0};

    map_for_each (slot, &columns->by_key) {
        struct column *column = slot->value;

        if (column->has_number && !column->is_role)
            map_set(&with_numbers, column->key, column);
    }
    map_for_each (slot, &columns->by_key) {
        const struct column *column = slot->value;

        if (column->stranger && map_get(&with_numbers, column->key) &&
            (!first || column->stranger_line < first->stranger_line))
            first = column;
    }
    if (first)
        remark_at(rows, first->stranger_line, remark,
                  "'%.60s' is no number, so that event's %s is text", first->stranger,
                  rows->names[first->key - ROLES]);
    map_free(&with_numbers, NULL);
}

void columns_free(struct columns *columns)
{
    map_free(&columns->by_key, free);
}
