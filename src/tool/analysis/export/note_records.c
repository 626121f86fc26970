// SPDX-License-Identifier: MIT
/* The records of trace points, offloads, foreign events, flyrec's own warnings, and losses. */
#include "tool/analysis/export/record_builder.h"

#include "shared/ring/kernel_pages.h"
#include "tool/analysis/report/report.h"
#include "tool/format/device_point.h"
#include "tool/format/fields.h"
#include "tool/output/json.h"
#include "tool/reader/lookup.h"
#include "tool/reader/messages.h"
#include "tool/reader/operators.h"
#include "tracedat/foreign_text.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_OPEN_SPANS 65536 /* further spans lose the text of their begin event */

struct open_span {
    struct note_record note;
    struct text words; /* holds the note's strings */
};

/* The CPU of an event of the Linux kernel, or of a driver, whose pages are named like "cpu 3". */
static uint64_t cpu_of(const struct event *event)
{
    if (event_is_foreign(event))
        return event->format->foreign->type_metadata ? ABSENT : event_cpu(event);
    return event->owner.process == KERNEL_PROCESS
               ? strtoull(event->owner.name + strlen("cpu"), NULL, 10)
               : ABSENT;
}

/* A note that is named after its event, and has no text, duration, correlation, level or value. */
static struct note_record begin_note(struct record_builder *builder, const struct event *event,
                                     enum note_kind kind)
{
    struct thread_record thread = builder_thread(builder, event);

    if (event->owner.process == KERNEL_PROCESS && !event_is_foreign(event))
        thread.name = "";
    return (struct note_record){
        .thread = thread,
        .kind = kind,
        .time_ns = event->time,
        .duration_ns = ABSENT,
        .correlation = ABSENT,
        .level = ABSENT,
        .cpu = cpu_of(event),
        .system = builder_clean(builder, event->format->system),
        .name = builder_clean(builder, event->format->name),
    };
}

static const char *clean_bytes(struct record_builder *builder, const char *bytes, size_t length)
{
    struct text *copy = builder_scratch(builder);

    text_add_clean(copy, bytes, length);
    return text_string(copy);
}

/* A clean copy without the final newline. */
static const char *note_text(struct record_builder *builder, struct text *raw)
{
    const char *string = text_string(raw);

    return clean_bytes(builder, string,
                       raw->length - (raw->length && string[raw->length - 1] == '\n'));
}

static void end_note(struct record_builder *builder, struct note_record *note, struct text *raw)
{
    note->text = note_text(builder, raw);
    builder->sink->methods->note(builder->sink, note);
}

/* An NVTX range or mark is named after its message, and not after its event. */
static void use_nvtx_name(struct record_builder *builder, const struct message *message,
                          struct note_record *note)
{
    struct text *name = builder_scratch(builder);

    if (ranges_add_nvtx_name(name, message) && name->length)
        note->name = clean_bytes(builder, name->data, name->length);
}

static struct open_span *copy_span(const struct note_record *note)
{
    struct open_span *span = xzalloc(sizeof *span);
    const char **strings[] = {&span->note.thread.name, &span->note.system, &span->note.name,
                              &span->note.text};
    size_t at = 0;

    span->note = *note;
    span->note.outcome = OUTCOME_UNFINISHED;
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        text_add_terminated(&span->words, *strings[i]);
    for (size_t i = 0; i < COUNT_OF(strings); at += strlen(*strings[i++]) + 1)
        *strings[i] = span->words.data + at;
    return span;
}

static void free_span(void *span)
{
    text_free(&((struct open_span *)span)->words);
    free(span);
}

/* A span's end may come from another thread, so the process, start time and name identify it. */
static void add_span_event(struct record_builder *builder, const struct message *message,
                           struct note_record *note)
{
    const char *name = message->event.format->name;
    bool ends = message->point->kind == POINT_END;
    struct text *key = builder_scratch(builder);

    note->name = clean_bytes(builder, name, (size_t)(strrchr(name, '_') - name));
    if (ends) {
        note->time_ns = message_number(message, "begin_ns");
        note->duration_ns = message_number(message, "duration_ns");
    }

    const uint64_t numbers[] = {message->event.owner.process, note->time_ns};

    text_add_bytes(key, numbers, sizeof numbers);
    text_add_terminated(key, note->name);

    struct open_span *span = string_map_get_bytes(&builder->open_spans, text_span(key));

    use_nvtx_name(builder, message, note);
    if (!ends) {
        if (!span && builder->open_spans.count < MAX_OPEN_SPANS)
            string_map_set_bytes(&builder->open_spans, text_span(key), copy_span(note));
        return;
    }
    if (span) {
        note->thread = span->note.thread;
        note->name = span->note.name;
        note->text = span->note.text;
    }
    builder->sink->methods->note(builder->sink, note);
    if (span) {
        string_map_set_bytes(&builder->open_spans, text_span(key), NULL);
        free_span(span);
    }
}

static int by_beginning(const void *first, const void *second)
{
    const struct open_span *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->note.time_ns > b->note.time_ns) - (a->note.time_ns < b->note.time_ns);
}

void emit_open_spans(struct record_builder *builder)
{
    struct open_span **spans = string_map_sorted_values(&builder->open_spans, by_beginning);

    for (size_t i = 0; i < builder->open_spans.count; i++)
        builder->sink->methods->note(builder->sink, &spans[i]->note);
    free(spans);
    string_map_free(&builder->open_spans, free_span);
}

static void emit_message(struct record_builder *builder, const struct message *message)
{
    enum point_kind kind = message->point->kind;
    struct note_record note = begin_note(builder, &message->event,
                                         kind == POINT_COUNTER                      ? NOTE_COUNTER
                                         : kind == POINT_ASSERTION                  ? NOTE_ASSERTION
                                         : kind == POINT_BEGIN || kind == POINT_END ? NOTE_SPAN
                                                                                    : NOTE_LOG);
    struct text *out = builder_scratch(builder);

    note.level = (uint64_t)message->point->level;
    note.has_value = kind == POINT_COUNTER;
    note.value = note.has_value ? (int64_t)message_number(message, "value") : 0;
    render_planned_message(
        out, message->own_format ? NULL : message_plan_for(&builder->plans, message->event.format),
        &message->event);
    if (note.kind == NOTE_SPAN) {
        note.text = note_text(builder, out);
        add_span_event(builder, message, &note);
    } else {
        use_nvtx_name(builder, message, &note);
        end_note(builder, &note, out);
    }
}

static void emit_device_point(struct record_builder *builder, const struct event *event)
{
    struct device_origin origin = event_origin(event);
    struct text *out = builder_scratch(builder);
    struct note_record note = begin_note(
        builder, event, event_device_kind(event) == FLYREC_KIND_CRIT ? NOTE_CRITICAL : NOTE_DEVICE);

    note.time_ns = event_device_time(event);
    note.is_untimed = note.has_value = !origin.clock_ns;
    note.value = (int64_t)event->time;
    note.correlation = origin.command ? origin.command : ABSENT;
    render_device_launch(out, &builder->reader->catalog, &origin);
    text_add(out, " [");
    render_item(out, origin.item);
    text_add(out, "] ");
    render_planned_message(out, message_plan_for(&builder->plans, event->format), event);
    end_note(builder, &note, out);
}

static const char *fields_json(struct record_builder *builder, const struct event *event)
{
    struct text *out = builder_scratch(builder), *function = builder_scratch(builder);

    text_add_char(out, '{');
    foreign_add_json_fields(out, event);
    if (event->format->foreign->graph != GRAPH_NONE) {
        graph_write_function(function, event->format, foreign_named_number(event, "func"));
        json_string(out, "function", text_string(function));
    }
    text_add_char(out, '}');
    return text_string(out);
}

static void emit_foreign(struct record_builder *builder, const struct event *event)
{
    bool is_timeline = builder->sink->methods->is_timeline;

    if (is_timeline && cpu_of(event) != ABSENT && kernel_records_add(builder, event))
        return;

    struct note_record note = begin_note(builder, event, NOTE_FOREIGN);
    struct text *out = builder_scratch(builder);

    note.fields = is_timeline ? NULL : fields_json(builder, event);
    foreign_write_text(out, event);
    end_note(builder, &note, out);
}

static void emit_operator(struct record_builder *builder, const struct operation *operation)
{
    const struct event *event = &operation->parts->event, *last = &operation->last_part->event;
    struct note_record note = begin_note(builder, event, NOTE_OPERATOR);
    struct operator_event call;

    event_decode(event, &call);
    note.name = builder_clean(builder, kernel_short_name(span_string(call.kernel)));
    note.duration_ns = last->time - min_u64(last->time, event->time);
    note.has_value = true;
    note.value = (int64_t)call.number;
    note.site = builder_site(builder, call.site);
    end_note(builder, &note, builder_scratch(builder));
}

static void emit_offload(struct record_builder *builder, const struct event *event)
{
    struct note_record note = begin_note(builder, event, NOTE_OFFLOAD);
    struct text *out = builder_scratch(builder);
    struct offload_end_event end;

    render_fields(out, event, 0, NULL);
    if (event_is(event, &offload_end_schema)) {
        event_decode(event, &end);
        if (*span_string(end.name))
            note.name = builder_clean(builder, end.name.data);
        if (end.latency_ns >= 0) {
            note.duration_ns = min_u64((uint64_t)end.latency_ns, event->time);
            note.time_ns -= note.duration_ns;
        }
        note.outcome = end.status ? OUTCOME_FAILED : OUTCOME_FINISHED;
        note.has_value = true;
        note.value = end.status;
    }
    end_note(builder, &note, out);
}

static void write_misuse(struct text *out, const struct operation *operation,
                         const struct event *event)
{
    struct stale_event stale;

    event_decode(event, &stale);
    render_number(out, style_of("object_kind"), stale.kind, false);
    text_printf(out, " #%" PRId64 " was used after its release", stale.object);
    if (operation && operation->entry)
        text_printf(out, ", in %s", operation->entry->format->function);
}

static void emit_diagnostic(struct record_builder *builder, const struct operation *operation,
                            const struct event *event, enum note_kind kind)
{
    struct note_record note = begin_note(builder, event, kind);
    struct text *out = builder_scratch(builder);

    if (kind == NOTE_FAULT)
        render_fault(out, event);
    else if (kind == NOTE_MISUSE)
        write_misuse(out, operation, event);
    else if (kind == NOTE_RETURN)
        render_fields(out, event, 0, NULL);
    else if (kind == NOTE_WARNING)
        text_add_with_kernels(out, named_string(event, "message"));
    else
        text_add(out, named_string(event, "log"));
    if (kind == NOTE_RETURN && operation->status)
        note.outcome = OUTCOME_FAILED;
    if (operation && operation->command)
        note.correlation = operation->id;
    /* A fault is reported by whichever call comes next, whose line is not to blame. */
    if (kind == NOTE_MISUSE)
        note.site = builder_site(builder, (uint32_t)named_number(event, "site"));
    else if (operation && kind != NOTE_FAULT)
        note.site = builder_site(builder, operation_site(operation));
    end_note(builder, &note, out);
}

void emit_note_of(struct record_builder *builder, const struct operation *operation,
                  const struct event *event)
{
    struct message message;

    if (event->format->role == FORMAT_CALL_EXIT) {
        if (operation && !operation->entry)
            emit_diagnostic(builder, operation, event, NOTE_RETURN);
    } else if (format_is_device_point(event->format)) {
        emit_device_point(builder, event);
    } else if (event_is_foreign(event)) {
        emit_foreign(builder, event);
    } else if (event_is(event, &off_cpu_schema)) {
        kernel_records_add_off_cpu(builder, event);
    } else if (event_is_message(event) && message_open(&message, event)) {
        emit_message(builder, &message);
        message_close(&message);
    } else if (operation && event == &operation->parts->event && operation_is_operator(operation)) {
        emit_operator(builder, operation);
    } else if (event_is_offload(event)) {
        emit_offload(builder, event);
    } else if (event_is(event, &warning_schema)) {
        emit_diagnostic(builder, operation, event, NOTE_WARNING);
    } else if (event_is(event, &build_log_schema)) {
        emit_diagnostic(builder, operation, event, NOTE_BUILD_LOG);
    } else if (event_is(event, &fault_schema)) {
        emit_diagnostic(builder, operation, event, NOTE_FAULT);
    } else if (event_is(event, &stale_schema)) {
        emit_diagnostic(builder, operation, event, NOTE_MISUSE);
    }
}

void emit_unqueued(struct record_builder *builder, const struct event *event,
                   const struct work_record *work)
{
    struct note_record note = begin_note(builder, event, NOTE_UNQUEUED);
    struct text *out = builder_scratch(builder);

    note.name = work->name;
    note.correlation = work->correlation;
    note.site = work->site;
    text_printf(out, "%s: %s%s(",
                work->flags & COMMAND_INTO_GRAPH ? "captured into a graph" : "refused", work->name,
                work->grid);
    for (size_t i = 0; i < work->argument_count; i++)
        text_printf(out, "%s%s=<%s>", i ? ", " : "", work->arguments[i].name,
                    work->arguments[i].value);
    text_add_char(out, ')');
    end_note(builder, &note, out);
}

void emit_loss(struct record_builder *builder, const struct event *event)
{
    struct note_record note = begin_note(builder, event, NOTE_LOSS);
    struct text *out = builder_scratch(builder);

    note.name = "lost";
    note.has_value = true;
    note.value = (int64_t)event->lost;
    note.cpu = event_is_foreign(event) ? event_cpu(event) : note.cpu;
    text_printf(out, "%" PRIu64 "%s event%s%s lost here", event->lost,
                event->lost_uncounted ? " or more" : "",
                plural(event->lost + event->lost_uncounted),
                event_is_from_device(event) ? " of a device" : "");
    end_note(builder, &note, out);
}
