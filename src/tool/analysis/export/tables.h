// SPDX-License-Identifier: MIT
/* Records as the rows of tables, for SQLite and CSV. docs/export.md describes the columns. */
#pragma once

#include "tool/analysis/export/records.h"

#define TABLE_COUNT 7

enum column_type {
    COLUMN_INTEGER,
    COLUMN_TEXT
};

struct export_column {
    const char *name;
    enum column_type type;
};

struct export_table {
    const char *name;
    const struct export_column *columns;
    size_t column_count;
};

extern const struct export_table tables[TABLE_COUNT];

struct export_cell {
    bool is_null;
    int64_t number;
    const char *text; /* NULL for a number; never empty */
};

/* A sink that makes rows of records, and calls a format to write each row. */
struct table_sink {
    /* Set by the format, whose own struct begins with this one: */
    struct sink sink;
    void (*add_row)(struct table_sink *sink, size_t table, const struct origin *origin,
                    const struct export_cell *cells);

    struct text before, after; /* scratch, for the arguments of a launch as JSON */
    struct map stacks;         /* for intern_key(): those that have rows in `frames` */
    uint64_t traces_ended;
};

/* For the format's sink_methods. */
void tables_add_call(struct sink *sink, const struct call_record *call);
void tables_add_work(struct sink *sink, const struct work_record *work);
void tables_add_note(struct sink *sink, const struct note_record *note);
void tables_add_object(struct sink *sink, const struct object_record *object);
void tables_add_traces(struct sink *sink, const struct export_source *source); /* for `end` */
void tables_close(struct sink *sink);

#define TABLE_RECORD_METHODS                                                   \
    .call = tables_add_call, .work = tables_add_work, .note = tables_add_note, \
    .object = tables_add_object
