// SPDX-License-Identifier: MIT
#include "tool/convert/import/import.h"

#include "tool/convert/import/decode.h"
#include "tool/convert/import/emit.h"
#include "tool/convert/import/syntax.h"
#include "tool/convert/import/times.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/progress.h"

#include <errno.h>
#include <stdlib.h>

enum pass {
    PASS_PARSE,
    PASS_TYPES,
    PASS_TIMES,
    PASS_WRITE,
    PASSES,
};

enum remark {
    REMARK_WIDTH,
    REMARK_UNITS,
    REMARK_ORIGIN,
    REMARK_ZONE,
    REMARK_TEXT,
    REMARK_CUT,
};

struct import {
    const struct import_options *options;
    struct import_result *result;
    struct rows rows;
    struct columns columns;
    struct times times;
    bool is_sorted;
    struct row row;
};

static bool read_rows(struct import *import, int fd, struct error *error)
{
    struct rows *rows = &import->rows;
    struct scratch text;

    scratch_start(&text, import->options->beside);
    progress_enter_part(PASS_PARSE, PASSES);

    bool sound =
        decode_text(&text, fd, rows->name, import->options->encoding, error) &&
        (text.data[strspn(text.data, " \t\n")] || fail(error, "%s is empty", rows->name)) &&
        (is_json(text.data)
             ? read_json(rows, (struct span){text.data, text.size}, error)
             : read_table(rows, text.data, &import->result->remarks[REMARK_WIDTH], error));

    scratch_free(&text);
    return sound && (rows->count || fail(error, "%s has no events", rows->name)) &&
           scratch_map(&rows->store, error);
}

static bool look_at_rows(struct import *import, struct error *error)
{
    static const enum role numbers[] = {ROLE_CPU, ROLE_PID, ROLE_TID, ROLE_LOST};
    struct row *row = &import->row;

    progress_enter_part(PASS_TYPES, PASSES);
    import->times =
        (struct times){column_of(&import->columns, 0, ROLE_TS),
                       import->options->time_unit ? import->options->time_unit : import->rows.unit,
                       import->options->date_order};
    for (size_t offset = 0; rows_next(&import->rows, &offset, row);) {
        uint64_t event = event_key(row);

        if (!row->roles[ROLE_TS].text ||
            (!row->roles[ROLE_EVENT].text && !row->roles[ROLE_LOST].text))
            return fail_at(&import->rows, row->line, error, "it has no %s%s",
                           row->roles[ROLE_TS].text ? "event" : "ts",
                           import->rows.delimiter ? "; each row below the headings must be an event"
                                                  : "");
        progress_report(offset, import->rows.store.size);
        times_look_at(&import->times, row);
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            if (row->roles[numbers[i]].text)
                column_add(column_of(&import->columns, 0, numbers[i]), &row->roles[numbers[i]],
                           row->line);
        for (size_t i = 0; i < row->count; i++)
            column_add(column_of(&import->columns, event, row->fields[i].key), &row->fields[i],
                       row->line);
    }
    columns_remark_on_text(&import->columns, &import->rows, &import->result->remarks[REMARK_TEXT]);
    return columns_settle(&import->columns, &import->rows, import->options->mark, error);
}

static bool read_times(struct import *import, struct error *error)
{
    struct import_result *result = import->result;
    uint64_t first = UINT64_MAX, last = 0;

    progress_enter_part(PASS_TIMES, PASSES);
    import->is_sorted = true;
    for (size_t offset = 0; rows_next(&import->rows, &offset, &import->row);) {
        if (!times_read(&import->times, &import->rows, &import->row, error))
            return false;
        progress_report(offset, import->rows.store.size);
        import->is_sorted &= *import->row.time >= last;
        first = min_u64(first, *import->row.time);
        last = max_u64(last, *import->row.time);
    }
    result->duration_ns = last - first;
    if (import->times.dates > import->times.zoned_dates)
        error_set(&result->remarks[REMARK_ZONE], "dates without a time zone were taken as UTC");
    times_remark_on_origin(&import->times, &import->rows, &result->remarks[REMARK_ORIGIN]);
    return times_check_units(&import->times, &import->rows, &result->remarks[REMARK_UNITS], error);
}

struct turn {
    uint64_t time;
    size_t offset;
};

static int by_time(const void *first, const void *second)
{
    const struct turn *a = first, *b = second;

    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

/* On the heap. Rows of one time keep their order. */
static struct turn *sort_rows(struct import *import)
{
    struct turn *turns = xzalloc(import->rows.count * sizeof *turns), *turn = turns;

    for (size_t start = 0, offset = 0; rows_next(&import->rows, &offset, &import->row);
         start = offset)
        *turn++ = (struct turn){*import->row.time, start};
    qsort(turns, import->rows.count, sizeof *turns, by_time);
    return turns;
}

static bool emit_rows(struct import *import, struct writer *writer, struct error *error)
{
    struct emitter emitter = {writer, &import->rows, &import->columns};
    struct turn *turns = import->is_sorted ? NULL : sort_rows(import);
    struct import_result *result = import->result;
    bool sound = true;

    progress_enter_part(PASS_WRITE, PASSES);
    for (size_t i = 0, offset = 0; sound && i < import->rows.count && !writer->problem; i++) {
        progress_report(i, import->rows.count);
        offset = turns ? turns[i].offset : offset;
        sound = rows_next(&import->rows, &offset, &import->row) &&
                emit_row(&emitter, &import->row, error);
    }
    result->events = emitter.events;
    result->lost = emitter.lost;
    if (emitter.cut_events)
        remark_at(&import->rows, emitter.first_cut_line, &result->remarks[REMARK_CUT],
                  "an event has room for %d bytes, so its longest values were cut short; %" PRIu64
                  " event%s in all",
                  WRITTEN_MAX_BYTES, emitter.cut_events, plural(emitter.cut_events));
    emitter_free(&emitter);
    free(turns);
    return sound;
}

static bool write_events(struct import *import, struct writer *writer, struct error *error)
{
    const struct import_options *options = import->options;
    int scratch = open_scratch_beside(options->beside);
    bool is_real = import->times.zoned_dates == import->rows.count;

    if (scratch < 0)
        return fail(error, "cannot keep a scratch file beside the output: %s", strerror(errno));
    writer_start(writer, scratch, options->compressed, PAGE_BYTES,
                 options->clock ? options->clock
                 : is_real      ? REALTIME_CLOCK
                                : "local");
    metadata_add(&writer->metadata, META_IMPORTED_FROM, "%s", import->rows.name);
    if (emit_rows(import, writer, error))
        return true;
    writer_free(writer);
    return false;
}

bool import_text(struct writer *writer, int fd, const char *name,
                 const struct import_options *options, struct import_result *result,
                 struct error *error)
{
    struct import import = {options, result, {name}};

    *result = (struct import_result){0};
    scratch_start(&import.rows.store, options->beside);

    bool sound = read_rows(&import, fd, error) && look_at_rows(&import, error) &&
                 read_times(&import, error) && write_events(&import, writer, error);

    columns_free(&import.columns);
    rows_free(&import.rows);
    return sound;
}
