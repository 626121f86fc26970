// SPDX-License-Identifier: MIT
/*
 * The rows of an input, from CSV or JSON. Values stay text until all rows have been read, since any
 * row may decide a column's type or decimal mark.
 */
#pragma once

#include "tool/convert/import/temp_file.h"
#include "tracedat/written_type.h"
#include "util/string_map.h"

#include <inttypes.h>

/* A role is a column with a fixed meaning. A cell's key is its role, or ROLES + a field's index. */
enum role {
    ROLE_TS,
    ROLE_EVENT,
    ROLE_CPU,
    ROLE_PID,
    ROLE_COMM,
    /* Only in JSON: */
    ROLE_TID,
    ROLE_SYSTEM,
    ROLE_INSTANCE,
    ROLE_LOST,
    ROLE_TEXT,
    ROLE_MORE, /* the other keys that flyrec report prints, as one object */
    ROLES,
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
    uint32_t key;
    enum form form;
    const char *text; /* NULL for a role that the row lacks */
};

struct import_row {
    uint64_t line;
    uint64_t *time; /* in the store, for the caller to fill in */
    struct import_cell roles[ROLES];
    size_t count;
    struct import_cell fields[WRITTEN_MAX_FIELDS];
};

struct row_store {
    const char *name; /* of the input */
    char delimiter;   /* 0 for JSON */
    uint64_t unit;    /* the unit that the heading of ts names, in nanoseconds; or 0 */
    uint64_t count;
    char **names; /* of the fields, by key less ROLES */
    size_t name_count;
    struct string_map keys; /* by the name of the field */
    struct temp_file store;
    size_t start, field_count; /* of the row that is being added */
};

/* Both set the message to "NAME:LINE: ...". fail_at() is false, like fail(). */
#define remark_at(...) (void)fail_at(__VA_ARGS__)
#define fail_at(rows, line, error, format, ...) \
    fail(error, "%s:%" PRIu64 ": " format, (rows)->name, (uint64_t)(line), ##__VA_ARGS__)

/*
 * The role that a heading or a JSON key names, in any letter case; ROLES for an ordinary field. A
 * heading like "ts (ms)" or "ts_us" also sets `unit`.
 */
enum role role_named(const char *name, uint64_t *unit);

/* Returns the key of the named field, which is added if it is new. */
uint32_t rows_key(struct row_store *rows, const char *name, bool in_lower_case);

/* These add one row. rows_end() fails past the limits on fields and their names. */
void rows_begin(struct row_store *rows, uint64_t line);
void rows_add(struct row_store *rows, uint32_t key, enum form form, struct span text);
bool rows_end(struct row_store *rows, struct error *error);

/* Reads the row at `offset` in the mapped store, and advances `offset`. False at the end. */
bool rows_next(const struct row_store *rows, size_t *offset, struct import_row *row);

void rows_free(struct row_store *rows);
