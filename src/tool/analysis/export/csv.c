// SPDX-License-Identifier: MIT
/* The tables as RFC 4180 files in a folder; for a job, in a partition for each rank. */
#include "tool/analysis/export/formats.h"

#include "tool/analysis/export/output_stream.h"
#include "tool/analysis/export/tables.h"
#include "util/alloc.h"

#include <stdlib.h>

/* A merged file may have thousands of ranks, which then take turns with descriptors and memory. */
#define MAX_OPEN_ORIGINS 8
#define SHARED_BUFFER_BYTES (16u << 20)

struct csv {
    struct table_sink tables;
    struct staging *staging;
    struct output_stream (*spouts)[TABLE_COUNT]; /* by origin */
    size_t origin_count;
    size_t rest_at; /* bytes in a buffer, if they take turns */
    struct error error;
};

/* A spreadsheet would take such a text for one, even in quotes. */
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
                    const struct cell *cells)
{
    struct csv *csv = (struct csv *)sink;
    const struct table *table = &tables[index];
    struct output_stream *output_stream = &csv->spouts[origin->index][index];
    struct text *out = &output_stream->text;

    if (sink->sink.has_failed)
        return;
    for (const struct cell *cell = cells, *end = cells + table->column_count; cell < end; cell++) {
        if (!cell->is_null && cell->text)
            add_text(out, cell->text);
        else if (!cell->is_null)
            text_add_signed(out, cell->number);
        text_add_char(out, ',');
    }
    out->data[out->length - 1] = '\n';
    if (csv->rest_at && out->length >= csv->rest_at)
        output_stream_rest(output_stream);
    sink->sink.has_failed = !output_stream_pause(output_stream);
}

static bool start_table(struct csv *csv, struct output_stream *output_stream,
                        const struct table *table, const struct origin *origin, bool is_partitioned)
{
    output_stream->gzip = csv->staging->gzip;
    output_stream->path =
        is_partitioned ? staging_add_part(csv->staging, table->name, origin->rank, &csv->error)
                       : staging_add_table(csv->staging, table->name, &csv->error);
    for (size_t i = 0; output_stream->path && i < table->column_count; i++) {
        text_add(&output_stream->text, table->columns[i].name);
        text_add_char(&output_stream->text, i + 1 < table->column_count ? ',' : '\n');
    }
    return output_stream->path;
}

static void begin(struct sink *sink, const struct source *source)
{
    struct csv *csv = (struct csv *)sink;
    const struct origins *origins = source->origins;
    bool is_partitioned = source->is_one_of_many || origins->count > 1 || origins->all->has_rank;

    csv->origin_count = origins->count;
    csv->spouts = xzalloc(origins->count * sizeof *csv->spouts);
    csv->rest_at = origins->wanted > MAX_OPEN_ORIGINS
                       ? min_u64(OUTPUT_STREAM_BYTES / 2, SHARED_BUFFER_BYTES / origins->wanted)
                       : 0;
    for (size_t i = 0; i < origins->count; i++)
        for (size_t table = 0; origins->all[i].is_wanted && table < TABLE_COUNT; table++)
            sink->has_failed =
                sink->has_failed || !start_table(csv, &csv->spouts[i][table], &tables[table],
                                                 &origins->all[i], is_partitioned);
}

static void end(struct sink *sink, const struct source *source)
{
    struct csv *csv = (struct csv *)sink;

    tables_add_traces(sink, source);
    for (size_t i = 0; i < csv->origin_count; i++)
        for (size_t table = 0; table < TABLE_COUNT; table++)
            sink->has_failed |= !output_stream_close(&csv->spouts[i][table], &csv->error);
    free(csv->spouts);
}

static bool close_csv(struct sink *sink, struct error *error)
{
    struct csv *csv = (struct csv *)sink;
    bool is_whole = !sink->has_failed || fail(error, "%s", csv->error.message);

    tables_free(&csv->tables);
    free(csv);
    return is_whole;
}

struct sink *csv_open(struct staging *staging)
{
    static const struct sink_methods methods = {
        begin, tables_add_call, tables_add_work, tables_add_note, tables_add_object, NULL,
        end,   close_csv};
    struct csv *csv = xzalloc(sizeof *csv);

    *csv = (struct csv){{{&methods}, add_row}, staging};
    return &csv->tables.sink;
}
