// SPDX-License-Identifier: MIT
#include "tool/convert/import/import.h"

#include "shared/base/affix.h"
#include "tool/convert/import/emit.h"
#include "tool/convert/import/syntax.h"
#include "tool/convert/import/times.h"
#include "tracedat/container.h"
#include "util/alloc.h"
#include "util/encoding.h"
#include "util/io.h"
#include "util/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK_BYTES 65536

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
    struct row_store rows;
    struct columns columns;
    struct times times;
    bool is_sorted;
    struct import_row row;
};

/* What a file is, if its first bytes show that it is not text; otherwise NULL. */
static const char *binary_kind_of(const char *start)
{
    if (starts_with(start, TRACEDAT_MAGIC))
        return "a trace.dat file already";
    if (starts_with(start, "PK\3\4") || starts_with(start, "\xd0\xcf\x11\xe0"))
        return "a workbook or an archive; save it as CSV";
    if (starts_with(start, "\x1f\x8b") || starts_with(start, "\x28\xb5\x2f\xfd") ||
        starts_with(start, "\3757zXZ") || starts_with(start, "BZh91AY&SY"))
        return "compressed; unpack it into a pipe, and give - for the file";
    return NULL;
}

/* Fills the block up to BLOCK_BYTES, unless the file ends first. */
static bool read_block(int fd, struct text *block)
{
    for (ssize_t got = 1; got && block->length < BLOCK_BYTES;) {
        got = read(fd, text_reserve(block, BLOCK_BYTES), BLOCK_BYTES - block->length);
        if (got < 0 && errno != EINTR)
            return false;
        block->length += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool read_text(struct temp_file *text, int fd, const char *name, const char *encoding,
                      struct error *error)
{
    struct text_decoder decoder = {.name = name, .encoding = encoding, .has_option = true};
    struct text block = {0};
    bool sound = true;

    for (bool is_first = true, is_last = false; sound && !is_last && !text->problem;
         is_first = false) {
        sound = read_block(fd, &block) || fail(error, "cannot read %s: %s", name, strerror(errno));
        is_last = block.length < BLOCK_BYTES;

        const char *kind = is_first ? binary_kind_of(text_string(&block)) : NULL;

        sound = sound && (!kind || fail(error, "%s is %s", name, kind)) &&
                text_decoder_add(&decoder, &block, is_last, &text->pending, error);
        temp_file_flush(text);
    }
    text_decoder_free(&decoder);
    text_free(&block);
    return sound && temp_file_map(text, error);
}

static bool read_rows(struct import *import, int fd, struct error *error)
{
    struct row_store *rows = &import->rows;
    struct temp_file text;

    temp_file_start(&text, import->options->beside);
    progress_enter_part(PASS_PARSE, PASSES);

    bool sound =
        read_text(&text, fd, rows->name, import->options->encoding, error) &&
        (text.data[strspn(text.data, " \t\n")] || fail(error, "%s is empty", rows->name)) &&
        (is_json((struct span){text.data, text.size})
             ? read_json(rows, (struct span){text.data, text.size}, error)
             : read_table(rows, text.data, &import->result->remarks[REMARK_WIDTH], error));

    temp_file_free(&text);
    return sound && (rows->count || fail(error, "%s has no events", rows->name)) &&
           temp_file_map(&rows->store, error);
}

static bool scan_rows(struct import *import, struct error *error)
{
    static const enum role numbers[] = {ROLE_CPU, ROLE_PID, ROLE_TID, ROLE_LOST};
    struct import_row *row = &import->row;

    progress_enter_part(PASS_TYPES, PASSES);
    import->times = (struct times){.numbers = column_of(&import->columns, 0, ROLE_TS),
                                   .unit = import->options->time_unit ? import->options->time_unit
                                                                      : import->rows.unit,
                                   .order = import->options->date_order};
    for (size_t offset = 0; rows_next(&import->rows, &offset, row);) {
        uint64_t event = event_key(row);

        if (!row->roles[ROLE_TS].text ||
            (!row->roles[ROLE_EVENT].text && !row->roles[ROLE_LOST].text))
            return fail_at(&import->rows, row->line, error, "it has no %s%s",
                           row->roles[ROLE_TS].text ? "event" : "ts",
                           import->rows.delimiter ? "; each row below the headings must be an event"
                                                  : "");
        progress_report(offset, import->rows.store.size);
        times_scan(&import->times, row);
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            if (row->roles[numbers[i]].text)
                column_add(column_of(&import->columns, 0, numbers[i]), &row->roles[numbers[i]],
                           row->line);
        for (size_t i = 0; i < row->count; i++)
            column_add(column_of(&import->columns, event, row->fields[i].key), &row->fields[i],
                       row->line);
    }
    columns_remark_on_text(&import->columns, &import->rows, &import->result->remarks[REMARK_TEXT]);
    return columns_decide(&import->columns, &import->rows, import->options->mark, error);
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

struct sort_entry {
    uint64_t time;
    size_t offset;
};

static int by_time(const void *first, const void *second)
{
    const struct sort_entry *a = first, *b = second;

    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

/* The caller frees the result. Rows with equal times keep their order. */
static struct sort_entry *sort_rows(struct import *import)
{
    struct sort_entry *order = xzalloc(import->rows.count * sizeof *order), *entry = order;

    for (size_t start = 0, offset = 0; rows_next(&import->rows, &offset, &import->row);
         start = offset)
        *entry++ = (struct sort_entry){.time = *import->row.time, .offset = start};
    qsort(order, import->rows.count, sizeof *order, by_time);
    return order;
}

static bool emit_rows(struct import *import, struct writer *writer, struct error *error)
{
    struct emitter emitter = {.writer = writer, .rows = &import->rows, .columns = &import->columns};
    struct sort_entry *order = import->is_sorted ? NULL : sort_rows(import);
    struct import_result *result = import->result;
    bool sound = true;

    progress_enter_part(PASS_WRITE, PASSES);
    for (size_t i = 0, offset = 0; sound && i < import->rows.count && !writer->problem; i++) {
        progress_report(i, import->rows.count);
        offset = order ? order[i].offset : offset;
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
    free(order);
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
    struct import import = {.options = options, .result = result, .rows = {.name = name}};

    *result = (struct import_result){0};
    temp_file_start(&import.rows.store, options->beside);

    bool sound = read_rows(&import, fd, error) && scan_rows(&import, error) &&
                 read_times(&import, error) && write_events(&import, writer, error);

    columns_free(&import.columns);
    rows_free(&import.rows);
    return sound;
}
