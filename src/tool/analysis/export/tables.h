// SPDX-License-Identifier: MIT
/* Records as the rows of tables, for SQLite and CSV. docs/export.md describes the columns. */
#pragma once

#include "tool/analysis/export/records.h"

#define TABLE_COUNT 6

enum column_type {
    COLUMN_INTEGER,
    COLUMN_TEXT
};

struct column {
    const char *name;
    enum column_type type;
};

struct table {
    const char *name;
    const struct column *columns;
    size_t column_count;
};

extern const struct table tables[TABLE_COUNT];

struct cell {
    bool is_null;
    int64_t number;
    const char *text; /* never empty */
};

/* The start of a format's own struct. Set the first two, and zero the rest. */
struct table_sink {
    struct sink sink;
    void (*add_row)(struct table_sink *sink, size_t table, const struct origin *origin,
                    const struct cell *cells);
    struct text before, after;
};

/* For the format's sink_methods. */
void tables_add_call(struct sink *sink, const struct call_record *call);
void tables_add_work(struct sink *sink, const struct work_record *work);
void tables_add_note(struct sink *sink, const struct note_record *note);
void tables_add_object(struct sink *sink, const struct object_record *object);
void tables_add_traces(struct sink *sink, const struct source *source);

void tables_free(struct table_sink *sink);
