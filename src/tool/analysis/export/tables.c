// SPDX-License-Identifier: MIT
#include "tool/analysis/export/tables.h"

#include "tool/output/json.h"

#include <stdlib.h>

enum {
    CALLS,
    LAUNCHES,
    TRANSFERS,
    OBJECTS,
    EVENTS,
    FRAMES,
    TRACES
};

// clang-format off
#define INTEGER(name) {#name, COLUMN_INTEGER}
#define TEXT(name) {#name, COLUMN_TEXT}
#define ORIGIN_COLUMNS TEXT(host), INTEGER(rank)
#define THREAD_COLUMNS ORIGIN_COLUMNS, INTEGER(pid), INTEGER(tid), INTEGER(correlation_id)
#define WORK_COLUMNS THREAD_COLUMNS, INTEGER(queue), INTEGER(queued_ns), INTEGER(start_ns), \
    INTEGER(end_ns), INTEGER(device_ns), TEXT(outcome), TEXT(error)

static const struct export_column call_columns[] = {
    THREAD_COLUMNS, INTEGER(start_ns), INTEGER(end_ns), INTEGER(host_ns), TEXT(outcome),
    TEXT(error), TEXT(api), TEXT(name), TEXT(arguments), TEXT(results), TEXT(site), INTEGER(stack_id)};

static const struct export_column launch_columns[] = {
    WORK_COLUMNS, TEXT(name), INTEGER(launch), INTEGER(work_items), TEXT(grid), TEXT(arguments),
    TEXT(results), TEXT(site), TEXT(ranges), TEXT(short_name), INTEGER(variant), INTEGER(stack_id)};

static const struct export_column transfer_columns[] = {
    WORK_COLUMNS, TEXT(direction), INTEGER(bytes), TEXT(source), TEXT(target), TEXT(host_memory),
    TEXT(contents), TEXT(site), INTEGER(stack_id)};

static const struct export_column object_columns[] = {
    ORIGIN_COLUMNS, INTEGER(pid), INTEGER(correlation_id), TEXT(kind), INTEGER(id), INTEGER(bytes),
    INTEGER(created_ns), INTEGER(released_ns), TEXT(created_by), INTEGER(leaked), TEXT(site),
    TEXT(name), INTEGER(stack_id)};

static const struct export_column event_columns[] = {
    THREAD_COLUMNS, INTEGER(start_ns), INTEGER(duration_ns), TEXT(kind), TEXT(system), TEXT(name),
    INTEGER(level), INTEGER(cpu), INTEGER(value), TEXT(outcome), TEXT(text), TEXT(site),
    INTEGER(stack_id), TEXT(fields)};

static const struct export_column frame_columns[] = {
    ORIGIN_COLUMNS, INTEGER(stack_id), INTEGER(depth), INTEGER(is_site), TEXT(text), TEXT(function),
    TEXT(file), INTEGER(line), TEXT(module), INTEGER(address)};

static const struct export_column trace_columns[] = {
    ORIGIN_COLUMNS, TEXT(file), TEXT(clock), INTEGER(to_realtime_ns), INTEGER(events),
    INTEGER(lost), INTEGER(version)};

#define TABLE(name, columns) {name, columns, COUNT_OF(columns)}
// clang-format on

const struct export_table tables[TABLE_COUNT] = {
    [CALLS] = TABLE("calls", call_columns),
    [LAUNCHES] = TABLE("launches", launch_columns),
    [TRANSFERS] = TABLE("transfers", transfer_columns),
    [OBJECTS] = TABLE("objects", object_columns),
    [EVENTS] = TABLE("events", event_columns),
    [FRAMES] = TABLE("frames", frame_columns),
    [TRACES] = TABLE("traces", trace_columns),
};

static inline struct export_cell number_if(bool is_known, int64_t number)
{
    return (struct export_cell){.is_null = !is_known, .number = number};
}

static inline struct export_cell number(uint64_t value)
{
    return number_if(value != ABSENT, (int64_t)value);
}

/* CSV cannot tell empty text from NULL, so empty text is NULL in every format. */
static inline struct export_cell text(const char *string)
{
    return (struct export_cell){.is_null = !string || !*string, .text = string};
}

static inline struct export_cell end_of(uint64_t start, uint64_t duration)
{
    return number(start == ABSENT || duration == ABSENT ? ABSENT : start + duration);
}

#define ORIGIN_CELLS(origin) text((origin)->host), number((origin)->rank)

#define THREAD_CELLS(record)                                                      \
    ORIGIN_CELLS((record)->thread.origin), number_if(true, (record)->thread.pid), \
        number_if(true, (record)->thread.tid), number((record)->correlation)

#define WORK_CELLS(work)                                                           \
    THREAD_CELLS(work), number_if((work)->queue != OBJECT_UNKNOWN, (work)->queue), \
        number((work)->queued_ns), number((work)->start_ns),                       \
        end_of((work)->start_ns, (work)->device_ns), number((work)->device_ns),    \
        text(outcome_name((work)->outcome)), text((work)->error)

#define ADD_ROW(table, columns, origin, ...)                                                   \
    do {                                                                                       \
        const struct export_cell cells[] = {__VA_ARGS__};                                      \
        _Static_assert(COUNT_OF(cells) == COUNT_OF(columns), "a cell for each column");        \
        ((struct table_sink *)sink)->add_row((struct table_sink *)sink, table, origin, cells); \
    } while (0)

static struct export_cell site_text(const struct site_record *site)
{
    return text(site ? site->text : NULL);
}

/* Adds the rows of a stack at its first use. Each origin has its own, since CSV keeps them apart.
 */
static struct export_cell stack_id(struct sink *sink, const struct origin *origin,
                                   const struct site_record *site)
{
    if (!site)
        return number(ABSENT);

    struct table_sink *table_sink = (struct table_sink *)sink;
    uint64_t key = hash_number(site->key, table_sink->traces_ended << 32 | origin->index);
    bool is_new;
    uint64_t id = intern_key(&table_sink->stacks, key, &is_new);

    for (size_t depth = 0; is_new && depth < site->frame_count; depth++) {
        const struct frame_record *frame = site->frames[depth];

        ADD_ROW(FRAMES, frame_columns, origin, ORIGIN_CELLS(origin), number(id), number(depth),
                number(depth == site->depth), text(frame->text), text(frame->function),
                text(frame->file), number_if(frame->file, frame->line), text(frame->module),
                number_if(frame->module, (int64_t)frame->address));
    }
    return number(id);
}

void tables_add_call(struct sink *sink, const struct call_record *call)
{
    ADD_ROW(CALLS, call_columns, call->thread.origin, THREAD_CELLS(call), number(call->start_ns),
            end_of(call->start_ns, call->duration_ns), number(call->duration_ns),
            text(outcome_name(call->outcome)), text(call->error), text(call->api), text(call->name),
            text(call->arguments), text(call->results), site_text(call->site),
            stack_id(sink, call->thread.origin, call->site));
}

static const char *arguments_json(struct text *out, const struct work_record *work, bool after)
{
    out->length = 0;
    text_add_char(out, '{');
    for (size_t i = 0; i < work->argument_count; i++) {
        const struct argument_record *argument = &work->arguments[i];

        if (!after || argument->after)
            json_string(out, argument->name, after ? argument->after : argument->value);
    }
    text_add_char(out, '}');
    return out->length > 2 ? text_string(out) : NULL;
}

static void add_event(struct sink *sink, const struct note_record *note, const char *kind)
{
    ADD_ROW(EVENTS, event_columns, note->thread.origin, THREAD_CELLS(note),
            number(note->is_untimed ? ABSENT : note->time_ns), number(note->duration_ns),
            text(kind), text(note->system), text(note->name), number(note->level),
            number(note->cpu), number_if(note->has_value, note->value),
            text(note->outcome == OUTCOME_FINISHED && note->duration_ns == ABSENT
                     ? NULL
                     : outcome_name(note->outcome)),
            text(note->text), site_text(note->site),
            stack_id(sink, note->thread.origin, note->site), text(note->fields));
}

static void add_other_command(struct sink *sink, const struct work_record *work)
{
    struct note_record note = {
        .thread = work->thread,
        .time_ns = work->start_ns != ABSENT ? work->start_ns : work->queued_ns,
        .duration_ns = work->device_ns,
        .correlation = work->correlation,
        .level = ABSENT,
        .cpu = ABSENT,
        .outcome = work->outcome,
        .has_value = work->queue != OBJECT_UNKNOWN,
        .value = work->queue,
        .system = FLYREC_SYSTEM,
        .name = work->name,
        .text = work->error,
        .site = work->site,
    };

    add_event(sink, &note, "command");
}

void tables_add_work(struct sink *sink, const struct work_record *work)
{
    struct table_sink *table_sink = (struct table_sink *)sink;

    if (work->kind == WORK_LAUNCH)
        ADD_ROW(LAUNCHES, launch_columns, work->thread.origin, WORK_CELLS(work), text(work->kernel),
                number(work->number), number(work->work_items), text(work->grid),
                text(arguments_json(&table_sink->before, work, false)),
                text(arguments_json(&table_sink->after, work, true)), site_text(work->site),
                text(work->range), text(work->name), number_if(work->variant, work->variant),
                stack_id(sink, work->thread.origin, work->site));
    else if (work->kind == WORK_TRANSFER)
        ADD_ROW(TRANSFERS, transfer_columns, work->thread.origin, WORK_CELLS(work),
                text(work->name), number(work->bytes), text(work->source), text(work->target),
                text(work->host_memory), text(work->values), site_text(work->site),
                stack_id(sink, work->thread.origin, work->site));
    else
        add_other_command(sink, work);
}

void tables_add_note(struct sink *sink, const struct note_record *note)
{
    add_event(sink, note, note_kind_name(note->kind));
}

void tables_add_object(struct sink *sink, const struct object_record *object)
{
    ADD_ROW(OBJECTS, object_columns, object->origin, ORIGIN_CELLS(object->origin),
            number_if(true, object->pid), number(object->correlation), text(object->kind),
            number_if(true, object->id), number(object->bytes), number(object->created_ns),
            number(object->released_ns), text(object->created_by), number(object->is_leak),
            site_text(object->site), text(object->name),
            stack_id(sink, object->origin, object->site));
}

void tables_add_traces(struct sink *sink, const struct export_source *source)
{
    const struct origins *origins = source->origins;
    const struct metadata *metadata = &source->trace->metadata;
    char *clock = clean_copy(trace_clock_name(source->trace));
    bool has_real_time =
        metadata_has(metadata, META_START_REALTIME_NS) || strcmp(clock, "realtime") == 0;
    int64_t offset_ns = (int64_t)(metadata_number(metadata, META_START_REALTIME_NS) -
                                  metadata_number(metadata, META_START_NS));

    for (const struct origin *origin = origins->all; origin < origins->all + origins->count;
         origin++)
        if (origin->is_wanted)
            ADD_ROW(TRACES, trace_columns, origin, ORIGIN_CELLS(origin), text(origin->path),
                    text(clock), number_if(has_real_time, offset_ns), number(origin->events),
                    number(origin->lost), number(EXPORT_VERSION));
    free(clock);
    ((struct table_sink *)sink)->traces_ended++;
}

void tables_close(struct sink *sink)
{
    text_free(&((struct table_sink *)sink)->before);
    text_free(&((struct table_sink *)sink)->after);
    map_free(&((struct table_sink *)sink)->stacks, NULL);
}
