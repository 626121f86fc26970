// SPDX-License-Identifier: MIT
/* The records of trace points, offloads, foreign events, flyrec's own remarks, and losses. */
#include "tool/analysis/export/flatten.h"

#include "tool/analysis/export/clean.h"
#include "tool/format/device_point.h"
#include "tool/format/fields.h"
#include "tool/format/message.h"
#include "tool/reader/messages.h"
#include "tracedat/foreign_text.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_OPEN_SPANS 65536 /* any more lose the text of their beginning */

enum room {
    ROOM_NAME,
    ROOM_SYSTEM,
    ROOM_TEXT
};

struct open_span {
    struct note_record note;
    struct text words; /* what that points into */
};

struct note_record flattener_note(struct flattener *flattener, const struct event *event,
                                  enum note_kind kind, const char *name)
{
    return (struct note_record){
        .actor = flattener_actor(flattener, event),
        .kind = kind,
        .time_ns = event->time,
        .duration_ns = ABSENT,
        .correlation = ABSENT,
        .level = ABSENT,
        .cpu = ABSENT,
        .system = clean_string(flattener_room(flattener, ROOM_SYSTEM), event->format->system),
        .name = name,
        .text = "",
    };
}

void flattener_give_note(struct flattener *flattener, const struct note_record *note)
{
    flattener->sink->methods->note(flattener->sink, note);
}

/* It is named like its event, and its text is to be written to `raw`. */
static struct note_record begin_note(struct flattener *flattener, const struct event *event,
                                     enum note_kind kind)
{
    flattener->raw.length = 0;
    return flattener_note(flattener, event, kind,
                          clean_string(flattener_room(flattener, ROOM_NAME), event->format->name));
}

static void take_text(struct flattener *flattener, struct note_record *note)
{
    struct text *raw = &flattener->raw, *text = flattener_room(flattener, ROOM_TEXT);
    const char *string = text_string(raw);

    text_add_clean(text, string, raw->length - (raw->length && string[raw->length - 1] == '\n'));
    note->text = text_string(text);
}

static void end_note(struct flattener *flattener, struct note_record *note)
{
    take_text(flattener, note);
    flattener_give_note(flattener, note);
}

static void set_name(struct flattener *flattener, struct note_record *note, const char *name,
                     size_t length)
{
    struct text *room = flattener_room(flattener, ROOM_NAME);

    text_add_clean(room, name, length);
    note->name = text_string(room);
}

static const char *string_field(const struct event *event, const char *name)
{
    const struct field *field = format_field(event->format, name);

    return field && field->span >= 0 ? span_string(event_bytes(event, field)) : "";
}

static void name_like_nvtx(struct flattener *flattener, const struct message *message,
                           struct note_record *note)
{
    struct text name = {0};

    if (ranges_add_nvtx_name(&name, message) && name.length)
        set_name(flattener, note, name.data, name.length);
    text_free(&name);
}

static void keep_span(struct flattener *flattener, uint64_t key, const struct note_record *note)
{
    struct open_span *span = xzalloc(sizeof *span);
    const char **strings[] = {&span->note.actor.name, &span->note.system, &span->note.name,
                              &span->note.text};
    size_t at = 0;

    span->note = *note;
    span->note.outcome = OUTCOME_UNFINISHED;
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        text_add_bytes(&span->words, *strings[i], strlen(*strings[i]) + 1);
    for (size_t i = 0; i < COUNT_OF(strings); at += strlen(*strings[i++]) + 1)
        *strings[i] = span->words.data + at;
    map_set(&flattener->open_spans, key, span);
}

static void free_span(struct open_span *span)
{
    text_free(&span->words);
    free(span);
}

/* An end names its beginning by the time, since it may come from another thread. */
static void take_span(struct flattener *flattener, const struct message *message,
                      struct note_record *note)
{
    const char *name = message->event.format->name;
    bool ends = message->point->kind == POINT_END;

    set_name(flattener, note, name, (size_t)(strrchr(name, '_') - name));
    take_text(flattener, note);
    if (ends) {
        note->time_ns = message_number(message, "begin_ns");
        note->duration_ns = message_number(message, "duration_ns");
    }

    uint64_t key =
        hash_string(hash_number(message->event.owner.process, note->time_ns), note->name);
    struct open_span *span = map_get(&flattener->open_spans, key);

    name_like_nvtx(flattener, message, note);
    if (!ends) {
        if (!span && flattener->open_spans.count < MAX_OPEN_SPANS)
            keep_span(flattener, key, note);
        return;
    }
    if (span) {
        note->actor = span->note.actor;
        note->name = span->note.name;
        note->text = span->note.text;
    }
    flattener_give_note(flattener, note);
    if (span) {
        map_set(&flattener->open_spans, key, NULL);
        free_span(span);
    }
}

static int by_beginning(const void *first, const void *second)
{
    const struct open_span *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->note.time_ns > b->note.time_ns) - (a->note.time_ns < b->note.time_ns);
}

void flatten_open_spans(struct flattener *flattener)
{
    struct open_span **spans = map_sorted_values(&flattener->open_spans, by_beginning);

    for (size_t i = 0; i < flattener->open_spans.count; i++) {
        flattener_give_note(flattener, &spans[i]->note);
        free_span(spans[i]);
    }
    free(spans);
    map_free(&flattener->open_spans, NULL);
}

static void give_message(struct flattener *flattener, const struct message *message)
{
    enum point_kind kind = message->point->kind;
    struct note_record note = begin_note(flattener, &message->event,
                                         kind == POINT_COUNTER                      ? NOTE_COUNTER
                                         : kind == POINT_ASSERTION                  ? NOTE_ASSERTION
                                         : kind == POINT_BEGIN || kind == POINT_END ? NOTE_SPAN
                                                                                    : NOTE_LOG);

    note.level = (uint64_t)message->point->level;
    note.has_value = kind == POINT_COUNTER;
    note.value = note.has_value ? (int64_t)message_number(message, "value") : 0;
    render_planned_message(
        &flattener->raw,
        message->own_format ? NULL : message_plan_for(&flattener->plans, message->event.format),
        &message->event);
    if (note.kind == NOTE_SPAN) {
        take_span(flattener, message, &note);
    } else {
        name_like_nvtx(flattener, message, &note);
        end_note(flattener, &note);
    }
}

static void give_device_point(struct flattener *flattener, const struct event *event)
{
    struct device_origin origin = event_origin(event);
    struct text *out = &flattener->raw;
    struct note_record note =
        begin_note(flattener, event,
                   event_device_kind(event) == FLYREC_KIND_CRIT ? NOTE_CRITICAL : NOTE_DEVICE);

    note.time_ns = event_device_time(event);
    note.correlation = origin.command ? origin.command : ABSENT;
    render_device_launch(out, &flattener->reader->catalog, &origin);
    text_add(out, " [");
    render_item(out, origin.item);
    text_add(out, "] ");
    render_planned_message(out, message_plan_for(&flattener->plans, event->format), event);
    end_note(flattener, &note);
}

static void give_foreign(struct flattener *flattener, const struct event *event)
{
    struct note_record note = begin_note(flattener, event, NOTE_FOREIGN);

    note.cpu = event->format->foreign->type_metadata ? ABSENT : event_cpu(event);
    foreign_write_text(&flattener->raw, event);
    end_note(flattener, &note);
}

static void give_offload(struct flattener *flattener, const struct event *event)
{
    struct note_record note = begin_note(flattener, event, NOTE_OFFLOAD);
    struct offload_end_event end;

    render_fields(&flattener->raw, event, 0, NULL);
    if (event_is(event, &offload_end_schema)) {
        event_decode(event, &end);
        if (*span_string(end.name))
            set_name(flattener, &note, end.name.data, strlen(end.name.data));
        if (end.latency_ns >= 0) {
            note.duration_ns = min_u64((uint64_t)end.latency_ns, event->time);
            note.time_ns -= note.duration_ns;
        }
        note.outcome = end.status ? OUTCOME_FAILED : OUTCOME_FINISHED;
        note.has_value = true;
        note.value = end.status;
    }
    end_note(flattener, &note);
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

static void give_remark(struct flattener *flattener, const struct operation *operation,
                        const struct event *event, enum note_kind kind)
{
    struct note_record note = begin_note(flattener, event, kind);

    if (kind == NOTE_FAULT)
        render_fault(&flattener->raw, event);
    else if (kind == NOTE_MISUSE)
        write_misuse(&flattener->raw, operation, event);
    else if (kind == NOTE_RETURN)
        render_fields(&flattener->raw, event, 0, NULL);
    else
        text_add(&flattener->raw, string_field(event, kind == NOTE_WARNING ? "message" : "log"));
    if (kind == NOTE_RETURN && operation->status)
        note.outcome = OUTCOME_FAILED;
    if (operation && operation->command)
        note.correlation = operation->id;
    end_note(flattener, &note);
}

void flatten_note(struct flattener *flattener, const struct operation *operation,
                  const struct event *event)
{
    struct message message;

    if (event->format->role == FORMAT_CALL_EXIT) {
        if (operation && !operation->entry)
            give_remark(flattener, operation, event, NOTE_RETURN);
    } else if (format_is_device_point(event->format)) {
        give_device_point(flattener, event);
    } else if (event_is_foreign(event)) {
        give_foreign(flattener, event);
    } else if (event_is_message(event) && message_open(&message, event)) {
        give_message(flattener, &message);
        message_close(&message);
    } else if (event_is_offload(event)) {
        give_offload(flattener, event);
    } else if (event_is(event, &warning_schema)) {
        give_remark(flattener, operation, event, NOTE_WARNING);
    } else if (event_is(event, &build_log_schema)) {
        give_remark(flattener, operation, event, NOTE_BUILD_LOG);
    } else if (event_is(event, &fault_schema)) {
        give_remark(flattener, operation, event, NOTE_FAULT);
    } else if (event_is(event, &stale_schema)) {
        give_remark(flattener, operation, event, NOTE_MISUSE);
    }
}

void flatten_loss(struct flattener *flattener, const struct event *event)
{
    struct note_record note = begin_note(flattener, event, NOTE_LOSS);

    note.name = "lost";
    note.has_value = true;
    note.value = (int64_t)event->lost;
    note.cpu = event_is_foreign(event) ? event_cpu(event) : ABSENT;
    text_printf(&flattener->raw, "%" PRIu64 "%s event%s%s lost here", event->lost,
                event->lost_uncounted ? " or more" : "",
                plural(event->lost + event->lost_uncounted),
                event_is_from_device(event) ? " of a device" : "");
    end_note(flattener, &note);
}
