// SPDX-License-Identifier: MIT
/* The tables as one SQLite database, which takes any number of traces. */
#include "tool/analysis/export/formats.h"

#include "tool/analysis/export/tables.h"
#include "util/alloc.h"

#include <sqlite3.h>

#define APPLICATION_ID 0x666c7972 /* "flyr" */

struct database {
    struct table_sink tables;
    sqlite3 *connection;
    sqlite3_stmt *inserts[TABLE_COUNT];
};

static void check(struct database *database, bool succeeded)
{
    if (succeeded || database->tables.sink.has_failed)
        return;
    database->tables.sink.has_failed = true;
    error_set(&database->tables.sink.error, "%s", sqlite3_errmsg(database->connection));
}

static void execute(struct database *database, struct text *sql)
{
    check(database,
          sqlite3_exec(database->connection, text_string(sql), NULL, NULL, NULL) == SQLITE_OK);
    sql->length = 0;
}

static void add_row(struct table_sink *sink, size_t table, const struct origin *origin,
                    const struct export_cell *cells)
{
    struct database *database = (struct database *)sink;
    sqlite3_stmt *insert = database->inserts[table];

    (void)origin;
    if (sink->sink.has_failed)
        return;
    for (int i = 0; i < (int)tables[table].column_count; i++) {
        if (cells[i].is_null)
            sqlite3_bind_null(insert, i + 1);
        else if (cells[i].text)
            check(database,
                  sqlite3_bind_text(insert, i + 1, cells[i].text, -1, SQLITE_STATIC) == SQLITE_OK);
        else
            sqlite3_bind_int64(insert, i + 1, cells[i].number);
    }
    check(database, sqlite3_step(insert) == SQLITE_DONE);
    sqlite3_reset(insert);
}

static void create_table(struct database *database, size_t index, struct text *sql)
{
    const struct export_table *table = &tables[index];

    text_printf(sql, "CREATE TABLE %s (", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        text_printf(sql, "%s%s %s", i ? ", " : "", table->columns[i].name,
                    table->columns[i].type == COLUMN_TEXT ? "TEXT" : "INTEGER");
    text_add_char(sql, ')');
    execute(database, sql);
    text_printf(sql, "INSERT INTO %s VALUES (?", table->name);
    for (size_t i = 1; i < table->column_count; i++)
        text_add(sql, ", ?");
    text_add_char(sql, ')');
    check(database, sqlite3_prepare_v2(database->connection, text_string(sql), -1,
                                       &database->inserts[index], NULL) == SQLITE_OK);
    sql->length = 0;
}

static void close_database(struct sink *sink)
{
    struct database *database = (struct database *)sink;

    for (size_t i = 0; i < TABLE_COUNT; i++)
        sqlite3_finalize(database->inserts[i]);
    check(database, sqlite3_exec(database->connection, "COMMIT", NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(database->connection);
    tables_close(sink);
}

struct sink *sqlite_open(const char *path, bool gzip)
{
    static const struct sink_methods methods = {TABLE_RECORD_METHODS, .end = tables_add_traces,
                                                .close = close_database};
    struct database *database = xzalloc(sizeof *database);
    struct text sql = {0};

    (void)gzip;
    database->tables = (struct table_sink){.sink.methods = &methods, .add_row = add_row};
    /* Nobody else sees the file until it is whole, so it needs no journal and no locks. */
    check(database,
          sqlite3_open_v2(path, &database->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                          "unix-none") == SQLITE_OK);
    text_printf(&sql,
                "PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "PRAGMA application_id = %d; PRAGMA user_version = %d; BEGIN",
                APPLICATION_ID, EXPORT_VERSION);
    execute(database, &sql);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        create_table(database, i, &sql);
    text_free(&sql);
    return &database->tables.sink;
}
