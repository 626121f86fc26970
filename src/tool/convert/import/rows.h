// SPDX-License-Identifier: MIT
/*
 * The rows of an input, from CSV or JSON. Values stay text until all rows have been read, since any
 * row may decide a column's type or decimal mark.
 */
#pragma once

#include "tool/convert/import/input.h"
#include "tool/convert/import/temp_file.h"
#include "tracedat/written_type.h"
#include "util/string_map.h"

/* A role is a column with a fixed meaning. A cell's key is its role, or ROLES + a field's index. */
enum role {
    ROLE_TS,
    ROLE_EVENT,
    ROLE_CPU,
    ROLE_PID,
    ROLE_FLAGS, /* these two are not in slices */
    ROLE_PREEMPT_COUNT,
    ROLE_COMM,
    /* Only in JSON: */
    ROLE_TID,
    ROLE_SYSTEM,
    ROLE_INSTANCE,
    ROLE_LOST,
    ROLE_TEXT,
    ROLE_MORE, /* the other keys that flyrec report prints, as one object */
    /* Only in slices: */
    ROLE_DURATION,
    ROLE_END,
    ROLE_CALL_TS, /* of the call that made a launch, in a table that has both in one row */
    ROLE_CALL_DURATION,
    ROLE_CORRELATION,
    ROLE_QUEUE,
    ROLE_BYTES,
    ROLE_GRID, /* three roles, one for each axis */
    ROLE_BLOCK = ROLE_GRID + 3,
    ROLE_CALL = ROLE_BLOCK + 3,
    ROLE_STATUS,
    ROLE_DEVICE,
    ROLE_SOURCE, /* what memory a copy reads */
    ROLE_TARGET,
    ROLE_LAYOUT, /* '0' plus an index into `layouts` */
    ROLES,
};

static inline bool role_is_time(enum role role)
{
    return role == ROLE_TS || (role >= ROLE_DURATION && role <= ROLE_CALL_DURATION);
}

static inline bool role_is_context(enum role role)
{
    return role == ROLE_FLAGS || role == ROLE_PREEMPT_COUNT;
}

/* The headings that --column gives to roles; NULL for the others. */
struct column_choices {
    const char *of[ROLES];
    bool has_any;
};

enum form {
    FORM_CELL, /* from CSV, which has no types; the other forms are from JSON */
    FORM_STRING,
    FORM_NUMBER,
    FORM_NULL,
    FORM_NUMBERS, /* an array of integers, like "[1,2]" */
    FORM_JSON,
};

struct import_cell {
    uint32_t key : 24;
    uint32_t form : 8; /* enum form */
    uint32_t length;
    const char *text; /* NULL for a role that the row lacks */
};

struct import_row {
    uint64_t line;
    uint64_t time; /* for the caller to fill in */
    struct import_cell roles[ROLES];
    size_t count;
    struct import_cell fields[WRITTEN_MAX_FIELDS];
};

struct row_store {
    const char *name; /* of the input */
    const struct column_choices *choices;
    bool has_slices; /* the rows have durations */
    char delimiter;  /* 0 for JSON */
    uint64_t unit;   /* the unit that the heading of ts names, in nanoseconds; or 0 */
    uint64_t count;
    char **names; /* of the fields, by key less ROLES */
    size_t name_count;
    struct string_map keys; /* by the name of the field */
    struct temp_file store;
    size_t start, field_count; /* of the row that is being added */
};

/* Returns the key of the named field, which is added if it is new. */
uint32_t rows_key(struct row_store *rows, const char *name, bool in_lower_case);

/* These add one row. rows_end() fails past the limits on fields and their names. */
void rows_begin(struct row_store *rows, uint64_t line);
void rows_add(struct row_store *rows, uint32_t key, enum form form, struct span text);
bool rows_end(struct row_store *rows, struct error *error);

/* Reads the row at `offset` in the mapped store, and advances `offset`. False at the end. */
bool rows_next(struct row_store *rows, size_t *offset, struct import_row *row);

/* Like rows_next(), but only the row's line and its ts are sure to be read. */
bool rows_next_time(struct row_store *rows, size_t *offset, struct import_row *row);

void rows_free(struct row_store *rows);

static inline const char *role_or(const struct import_row *row, enum role role,
                                  const char *otherwise)
{
    return row->roles[role].text ? row->roles[role].text : otherwise;
}
