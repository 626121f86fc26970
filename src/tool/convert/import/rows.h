// SPDX-License-Identifier: MIT
/*
 * The rows of an input, whatever its syntax. They are kept as text until the last has come, since
 * any may decide the type of a column, or what the others' commas mean.
 */
#pragma once

#include "tool/convert/import/scratch.h"
#include "tracedat/written_type.h"

#include <inttypes.h>

/* The first keys. Those of fields follow. */
enum role {
    ROLE_TS,
    ROLE_EVENT,
    ROLE_CPU,
    ROLE_PID,
    ROLE_COMM,
    /* JSON's alone: */
    ROLE_TID,
    ROLE_SYSTEM,
    ROLE_INSTANCE,
    ROLE_LOST,
    ROLE_TEXT,
    ROLE_MORE,
    ROLES,
};

enum form {
    FORM_CELL, /* of a table: it is whatever it looks like */
    FORM_STRING,
    FORM_NUMBER,
    FORM_NULL,
    FORM_NUMBERS, /* "[1,2]", and whole */
    FORM_JSON,
};

struct cell {
    uint32_t key;
    enum form form;
    const char *text; /* NULL for a role that the row lacks */
};

struct row {
    uint64_t line;
    uint64_t *time; /* in the store, for the caller to fill in */
    struct cell roles[ROLES];
    size_t count;
    struct cell fields[WRITTEN_MAX_FIELDS];
};

struct rows {
    const char *name; /* of the input */
    char delimiter;   /* of a table; else 0 */
    uint64_t unit;    /* of times, if their heading names one; else 0 */
    uint64_t count;
    char **names; /* of the fields, by key less ROLES */
    size_t name_count;
    struct map keys;
    struct scratch store;
    size_t start, field_count; /* of the row that is being added */
};

/* Sets the message to "NAME:LINE: ..."; the second is false, like fail(). */
#define remark_at(...) (void)fail_at(__VA_ARGS__)
#define fail_at(rows, line, error, format, ...) \
    fail(error, "%s:%" PRIu64 ": " format, (rows)->name, (uint64_t)(line), ##__VA_ARGS__)

/*
 * The role that a heading or a key names, in any letter case; ROLES for a field. That of the times
 * may name their unit, as in "ts (ms)" or "ts_us", which is then put in `unit`.
 */
enum role role_named(const char *name, uint64_t *unit);

/* The key of the field with that name; a new one the first time. */
uint32_t rows_key(struct rows *rows, const char *name, bool in_lower_case);

/* These add one row. rows_end() fails past the limits on fields and their names. */
void rows_begin(struct rows *rows, uint64_t line);
void rows_add(struct rows *rows, uint32_t key, enum form form, struct span text);
bool rows_end(struct rows *rows, struct error *error);

/* Once the store is mapped: reads the row at `offset`, from 0, and moves on. False at the end. */
bool rows_next(const struct rows *rows, size_t *offset, struct row *row);

void rows_free(struct rows *rows);
