// SPDX-License-Identifier: MIT
#include "tool/convert/import/import.h"

#include "tool/convert/import/chrome.h"
#include "tool/convert/import/emit.h"
#include "tool/convert/import/headings.h"
#include "tool/convert/import/other_files.h"
#include "tool/convert/import/row_slices.h"
#include "tool/convert/import/syntax.h"
#include "tool/convert/import/times.h"
#include "tool/format/json_parse.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/progress.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define MAX_PREAMBLE_BYTES (16u << 20) /* of blank lines and comments above JSON */

enum pass {
    PASS_PARSE,
    PASS_TYPES,
    PASS_TIMES,
    PASS_WRITE,
    PASSES,
};

enum remark {
    REMARK_SYNTAX,
    REMARK_UNITS,
    REMARK_ORIGIN,
    REMARK_ZONE,
    REMARK_TEXT,
    REMARK_CUT,
    REMARK_NAME,
};

struct sort_entry {
    uint64_t time;
    size_t offset;
};

struct import {
    const struct import_options *options;
    struct import_result *result;
    struct row_store rows;
    struct columns columns;
    struct times times;
    struct sort_entry *order; /* one for each row */
    bool is_sorted, is_chrome;
    struct imported_profile profile;
    struct import_row row;
};

static bool read_whole_table(struct import *import, struct import_input *input, struct error *error)
{
    struct temp_file text;

    temp_file_start(&text, import->options->beside);
    for (; input->at < input->end && !text.problem; input_fill(input)) {
        text_add_bytes(&text.pending, input->at, (size_t)(input->end - input->at));
        input->at = input->end;
        temp_file_flush(&text);
    }

    bool sound =
        !input->problem.message[0] && temp_file_map(&text, error) &&
        (text.data[strspn(text.data, " \t\n")] || fail(error, "%s is empty", input->name)) &&
        read_table(&import->rows, &text, &import->result->remarks[REMARK_SYNTAX], error);

    temp_file_free(&text);
    return sound;
}

static bool read_any_json(struct import *import, struct import_input *input, struct error *error)
{
    const struct import_options *options = import->options;
    struct json_reader reader = {.input = input};
    const char *kind = describe_other_text(input->at);
    struct error cause;

    import->is_chrome = !options->choices.has_any && is_chrome_trace(input);

    bool sound = import->is_chrome
                     ? read_chrome_trace(&import->profile, &reader, options->time_unit,
                                         &import->result->remarks[REMARK_SYNTAX], &cause)
                     : read_json(&import->rows, &reader, &cause);

    json_reader_free(&reader);
    if (!sound && kind && !import->is_chrome && !import->rows.count)
        return fail(error, "%s is %s", input->name, kind);
    return sound || fail(error, "%s", cause.message);
}

static bool read_input(struct import *import, int fd, struct error *error)
{
    struct import_input input;

    progress_enter_part(PASS_PARSE, PASSES);
    input_start(&input, fd, import->rows.name, import->options->encoding);
    while (!input.problem.message[0] && json_skip_space(input.at, input.end) == input.end &&
           input.end - input.at < MAX_PREAMBLE_BYTES && input_grow(&input))
        continue;

    bool sound = is_json((struct span){input.at, (size_t)(input.end - input.at)})
                     ? read_any_json(import, &input, error)
                     : read_whole_table(import, &input, error);

    if (input.problem.message[0])
        sound = fail(error, "%s", input.problem.message);
    input_free(&input);
    return sound && (import->rows.count || import->profile.count ||
                     fail(error, "%s has no events", import->rows.name));
}

static void scan_numbers(struct import *import, const struct import_row *row)
{
    static const enum role numbers[] = {ROLE_CPU, ROLE_PID, ROLE_TID, ROLE_LOST};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (row->roles[numbers[i]].text)
            column_add(column_of(&import->columns, 0, numbers[i]), &row->roles[numbers[i]],
                       row->line);
    /* The points among ftrace's letters are no decimal marks. */
    for (enum role role = ROLE_FLAGS; role <= ROLE_PREEMPT_COUNT; role++)
        if (isdigit((unsigned char)*role_or(row, role, "")))
            column_add(column_of(&import->columns, 0, role), &row->roles[role], row->line);
    for (enum role role = ROLE_DURATION; import->rows.has_slices && role < ROLE_CALL; role++)
        if (row->roles[role].text)
            column_add(role == ROLE_END || role == ROLE_CALL_TS
                           ? import->times.numbers
                           : column_of(&import->columns, 0, role),
                       &row->roles[role], row->line);
}

static bool scan_rows(struct import *import, struct error *error)
{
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
        scan_numbers(import, row);
        for (size_t i = 0; !import->rows.has_slices && i < row->count; i++)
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
    import->order = xzalloc(import->rows.count * sizeof *import->order);
    for (size_t i = 0, start = 0, offset = 0; rows_next_time(&import->rows, &offset, &import->row);
         start = offset) {
        if (!times_read(&import->times, &import->rows, &import->row, error))
            return false;
        progress_report(offset, import->rows.store.size);
        import->order[i++] = (struct sort_entry){.time = import->row.time, .offset = start};
        import->is_sorted &= import->row.time >= last;
        first = min_u64(first, import->row.time);
        last = max_u64(last, import->row.time);
    }
    result->duration_ns = last - first;
    if (import->times.dates > import->times.zoned_dates)
        error_set(&result->remarks[REMARK_ZONE], "dates without a time zone were taken as UTC");
    times_remark_on_origin(&import->times, &import->rows, &result->remarks[REMARK_ORIGIN]);
    return times_check_units(&import->times, &import->rows, &result->remarks[REMARK_UNITS], error);
}

/* Rows with equal times keep their order. */
static int by_time(const void *first, const void *second)
{
    const struct sort_entry *a = first, *b = second;

    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->offset > b->offset) - (a->offset < b->offset);
}

static bool emit_rows(struct import *import, struct writer *writer, struct error *error)
{
    struct emitter emitter = {.writer = writer, .rows = &import->rows, .columns = &import->columns};
    struct import_result *result = import->result;
    bool sound = true;

    if (!import->is_sorted)
        qsort(import->order, import->rows.count, sizeof *import->order, by_time);
    for (size_t i = 0; sound && i < import->rows.count && !writer->problem; i++) {
        progress_report(i, import->rows.count);
        import->row.time = import->order[i].time;
        sound = rows_next(&import->rows, &import->order[i].offset, &import->row) &&
                emit_row(&emitter, &import->row, error);
    }
    result->events = emitter.events;
    result->lost = emitter.lost;
    if (emitter.cut_events)
        remark_at(&import->rows, emitter.first_cut_line, &result->remarks[REMARK_CUT],
                  "an event has room for %d bytes, so its longest values were cut short; %" PRIu64
                  " event%s in all",
                  WRITTEN_MAX_BYTES, emitter.cut_events, plural(emitter.cut_events));
    if (emitter.first_long_name_line)
        remark_at(&import->rows, emitter.first_long_name_line, &result->remarks[REMARK_NAME],
                  "an event's name has room for %d bytes, so longer ones end in a hash; with "
                  "--column duration=HEADING they are slices, and stay whole",
                  WRITTEN_MAX_NAME);
    emitter_free(&emitter);
    return sound;
}

static bool make_slices(struct import *import, struct error *error)
{
    struct slice_maker maker = {.profile = &import->profile,
                                .rows = &import->rows,
                                .columns = &import->columns,
                                .times = &import->times};
    bool sound = true;

    for (size_t i = 0; sound && i < import->rows.count; i++) {
        import->row.time = import->order[i].time;
        sound = rows_next(&import->rows, &import->order[i].offset, &import->row) &&
                slices_add_row(&maker, &import->row, error);
    }
    slice_maker_free(&maker);
    return sound;
}

static bool read_rows(struct import *import, struct error *error)
{
    if (!temp_file_map(&import->rows.store, error) || !scan_rows(import, error) ||
        !read_times(import, error))
        return false;
    if (import->times.zoned_dates == import->rows.count)
        stpcpy(import->profile.clock, REALTIME_CLOCK);
    return !import->rows.has_slices || make_slices(import, error);
}

static bool write_slices(struct import *import, struct writer *writer, struct error *error)
{
    struct profile_totals totals;

    if (!profile_write(&import->profile, writer, &totals, error))
        return false;
    import->result->events = totals.events;
    import->result->duration_ns = totals.duration_ns;
    import->result->launches = totals.launches;
    if (totals.unpaired)
        error_set(&import->result->remarks[REMARK_CUT],
                  "%s has %" PRIu64 " end%s of slices without a beginning, which %s left out",
                  import->rows.name, totals.unpaired, plural(totals.unpaired),
                  totals.unpaired == 1 ? "was" : "were");
    return true;
}

static bool write_events(struct import *import, struct writer *writer, struct error *error)
{
    const struct import_options *options = import->options;
    int scratch = open_scratch_beside(options->beside);

    if (scratch < 0)
        return fail(error, "cannot keep a scratch file beside the output: %s", strerror(errno));
    writer_start(writer, scratch, options->compressed, PAGE_BYTES,
                 options->clock ? options->clock : import->profile.clock);
    metadata_add(&writer->metadata, META_IMPORTED_FROM, "%s", import->rows.name);
    progress_enter_part(PASS_WRITE, PASSES);
    if ((import->profile.count ? write_slices : emit_rows)(import, writer, error))
        return true;
    writer_free(writer);
    return false;
}

/* A heading that may be a duration, in a table whose rows did not become slices; or NULL. */
static const char *unused_duration(const struct row_store *rows)
{
    static const struct column_choices guesses[] = {{.of[ROLE_DURATION] = "duration"},
                                                    {.of[ROLE_DURATION] = "dur"}};

    for (size_t i = 0; !rows->has_slices && i < rows->name_count; i++)
        for (size_t j = 0; j < COUNT_OF(guesses); j++)
            if (heading_in(layouts, &guesses[j], rows->names[i]).role == ROLE_DURATION)
                return rows->names[i];
    return NULL;
}

/* A column headed preempt_count is surely ftrace's, and then so is one headed flags. */
static void advise_on_context(const struct row_store *rows, struct error *advice)
{
    bool has_count = false, has_flags = false;

    for (size_t i = 0; !rows->has_slices && i < rows->name_count; i++) {
        has_count |= strcasecmp(rows->names[i], "preempt_count") == 0;
        has_flags |= strcasecmp(rows->names[i], "flags") == 0;
    }
    if (has_count)
        error_set(
            advice,
            "with %s--column preempt_count=preempt_count, KernelShark would show %s as latency",
            has_flags ? "--column flags=flags " : "", has_flags ? "those fields" : "that field");
}

bool import_text(struct writer *writer, int fd, const char *name,
                 const struct import_options *options, struct import_result *result,
                 struct error *error)
{
    struct import import = {
        .options = options, .result = result, .rows = {.name = name, .choices = &options->choices}};

    *result = (struct import_result){0};
    temp_file_start(&import.rows.store, options->beside);
    imported_profile_start(&import.profile, options->beside);

    bool sound = read_input(&import, fd, error) &&
                 (import.is_chrome || read_rows(&import, error)) &&
                 write_events(&import, writer, error);
    const char *duration = sound && import.rows.delimiter ? unused_duration(&import.rows) : NULL;

    advise_on_context(&import.rows, &result->advice);
    if (duration)
        error_set(&result->advice,
                  "with --column 'duration=%s', the rows would be slices, whose times flyrec stat "
                  "adds up",
                  duration);
    free(import.order);
    imported_profile_free(&import.profile);
    columns_free(&import.columns);
    rows_free(&import.rows);
    return sound;
}
