// SPDX-License-Identifier: MIT
/* What all the values of one field of one event have in common, and the type that follows. */
#pragma once

#include "tool/convert/import/number_text.h"
#include "tool/convert/import/rows.h"

struct import_column {
    struct number_traits {
        unsigned kinds; /* bits of enum number_kind */
        bool has_mark, has_other_mark;
    } read_with[2]; /* what the values are if the decimal mark is a point, and if a comma */
    unsigned forms; /* a bit for each enum form among the values */
    size_t longest;
    bool is_role;        /* it is ts, cpu, pid, tid or lost, and so must hold numbers */
    const char *example; /* the first value with a point or a comma */
    uint64_t example_line;

    uint32_t key;
    bool has_number;        /* at least one cell is a number */
    const char *first_text; /* the first cell that is not a number */
    uint64_t first_text_line;

    /* Set by columns_decide(): */
    enum decimal_mark mark;
    unsigned type; /* of the field in the trace */
};

/* A zeroed struct is empty. The columns point to text in the rows. */
struct columns {
    struct map by_key;
};

/* `event` is a hash of the system's and the event's names; for a role, 0. */
struct import_column *column_of(struct columns *columns, uint64_t event, uint32_t key);

void column_add(struct import_column *column, const struct import_cell *cell, uint64_t line);

/* Decides each column's decimal mark and type, or names an ambiguous value. `given` is --decimal.
 */
bool columns_decide(struct columns *columns, const struct row_store *rows, enum decimal_mark given,
                    struct error *error);

/* Warns of the first cell that is not a number, under a heading that also has numbers. */
void columns_remark_on_text(const struct columns *columns, const struct row_store *rows,
                            struct error *remark);

void columns_free(struct columns *columns);
