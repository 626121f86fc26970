// SPDX-License-Identifier: MIT
/* The tables as RFC 4180 files in a folder; for a job, in a partition for each rank. */
#include "tool/analysis/export/formats.h"

#include "tool/analysis/export/output_stream.h"
#include "tool/analysis/export/tables.h"
#include "util/alloc.h"

#include <stdlib.h>

/* A merged file may have thousands of ranks, too many to keep all their files open. */
#define MAX_OPEN_ORIGINS 8
#define SHARED_BUFFER_BYTES (16u << 20)

struct csv {
    struct table_sink tables;
    struct staging *staging;
    struct output_stream (*streams)[TABLE_COUNT]; /* by origin */
    size_t suspend_at; /* if not 0, a file is opened only to write this many bytes, and closed */
};

/* A spreadsheet runs text that starts like this as a formula, even if it is quoted. */
static bool starts_formula(char first)
{
    return first == '=' || first == '+' || first == '-' || first == '@' || first == '\t' ||
           first == '\n';
}

static void add_text(struct text *out, const char *text)
{
    bool is_formula = starts_formula(*text);
    size_t length = strlen(text);

    if (!is_formula && (is_plain_without(text, length, ',', '"') || !strpbrk(text, ",\"\n"))) {
        text_add_bytes(out, text, length);
        return;
    }
    text_add_char(out, '"');
    if (is_formula)
        text_add_char(out, '\'');
    for (const char *quote; *(quote = strchrnul(text, '"')); text = quote + 1) {
        text_add_bytes(out, text, (size_t)(quote + 1 - text));
        text_add_char(out, '"');
    }
    text_add(out, text);
    text_add_char(out, '"');
}

static void add_row(struct table_sink *sink, size_t index, const struct origin *origin,
                    const struct export_cell *cells)
{
    struct csv *csv = (struct csv *)sink;
    const struct export_table *table = &tables[index];
    struct output_stream *stream = &csv->streams[origin->index][index];
    struct text *out = &stream->text;

    if (sink->sink.has_failed)
        return;
    for (const struct export_cell *cell = cells, *end = cells + table->column_count; cell < end;
         cell++) {
        if (!cell->is_null && cell->text)
            add_text(out, cell->text);
        else if (!cell->is_null)
            text_add_signed(out, cell->number);
        text_add_char(out, ',');
    }
    out->data[out->length - 1] = '\n';
    if (csv->suspend_at && out->length >= csv->suspend_at)
        output_stream_suspend(stream);
    sink->sink.has_failed = !output_stream_pause(stream);
}

static bool start_table(struct csv *csv, struct output_stream *stream,
                        const struct export_table *table, const struct origin *origin,
                        bool is_partitioned)
{
    struct error *error = &csv->tables.sink.error;

    stream->gzip = csv->staging->gzip;
    stream->path = is_partitioned ? staging_add_part(csv->staging, table->name, origin->rank, error)
                                  : staging_add_table(csv->staging, table->name, error);
    for (size_t i = 0; stream->path && i < table->column_count; i++) {
        text_add(&stream->text, table->columns[i].name);
        text_add_char(&stream->text, i + 1 < table->column_count ? ',' : '\n');
    }
    return stream->path;
}

static void begin(struct sink *sink, const struct export_source *source)
{
    struct csv *csv = (struct csv *)sink;
    const struct origins *origins = source->origins;
    bool is_partitioned = source->is_one_of_many || origins->count > 1 || origins->all->has_rank;

    csv->streams = xzalloc(origins->count * sizeof *csv->streams);
    csv->suspend_at = origins->wanted > MAX_OPEN_ORIGINS
                          ? min_u64(OUTPUT_STREAM_BYTES / 2, SHARED_BUFFER_BYTES / origins->wanted)
                          : 0;
    for (size_t i = 0; i < origins->count; i++)
        for (size_t table = 0; origins->all[i].is_wanted && table < TABLE_COUNT; table++)
            sink->has_failed =
                sink->has_failed || !start_table(csv, &csv->streams[i][table], &tables[table],
                                                 &origins->all[i], is_partitioned);
}

static void end(struct sink *sink, const struct export_source *source)
{
    struct csv *csv = (struct csv *)sink;

    tables_add_traces(sink, source);
    for (size_t i = 0; i < source->origins->count; i++)
        for (size_t table = 0; table < TABLE_COUNT; table++)
            sink->has_failed |= !output_stream_close(&csv->streams[i][table], &sink->error);
    free(csv->streams);
}

struct sink *csv_open(struct staging *staging)
{
    static const struct sink_methods methods = {TABLE_RECORD_METHODS, .begin = begin, .end = end,
                                                .close = tables_close};
    struct csv *csv = xzalloc(sizeof *csv);

    *csv =
        (struct csv){.tables = {.sink.methods = &methods, .add_row = add_row}, .staging = staging};
    return &csv->tables.sink;
}
