// SPDX-License-Identifier: MIT
/* What all the values of one field of one event have in common, and the type that follows. */
#pragma once

#include "tool/convert/import/numeral.h"
#include "tool/convert/import/rows.h"

struct column {
    struct reading {
        unsigned kinds; /* enum number_kind */
        bool has_mark, has_other_mark;
    } read_with[2]; /* each decimal mark */
    unsigned forms;
    size_t longest;
    bool is_role;        /* so it must be a number */
    const char *example; /* its first value with a point or a comma */
    uint64_t example_line;

    uint32_t key;
    bool has_number;      /* among its cells */
    const char *stranger; /* its first cell that is none */
    uint64_t stranger_line;

    /* Set by columns_settle(): */
    enum mark mark;
    unsigned type; /* of a written field */
};

/* All zero is empty. It points into the rows. */
struct columns {
    struct map by_key;
};

/* `event` is a hash of the system's and the event's names; for a role, 0. */
struct column *column_of(struct columns *columns, uint64_t event, uint32_t key);

void column_add(struct column *column, const struct cell *cell, uint64_t line);

/* Decides marks and types, or says which value leaves that open. `given` is the user's mark. */
bool columns_settle(struct columns *columns, const struct rows *rows, enum mark given,
                    struct error *error);

/* Names the first cell that is text, in a column of a table that has numbers too. */
void columns_remark_on_text(const struct columns *columns, const struct rows *rows,
                            struct error *remark);

void columns_free(struct columns *columns);
