// SPDX-License-Identifier: MIT
/* The reading half of <flyrec/tracedat.h>. */
#include "tracedat/context.h"
#include "tracedat/foreign_text.h"
#include "tracedat/library.h"
#include "tracedat/reader.h"
#include "tracedat/typed_values.h"

#include <stdlib.h>
#include <unistd.h>

struct flyrec_dat_reader {
    struct trace *trace;
    struct library_memory memory;
    const struct event *event;
    struct flyrec_dat_event shown;
    struct typed_values typed;
    struct text text;
    struct map described; /* by id: recorded formats, converted for libtraceevent */
};

/* Runs one call of the interface on a reader that may be NULL. */
#define guarded(reader, expression) \
    (!(reader)                      \
         ? -1                       \
         : library_call(&(reader)->memory, expression, library_fail(ENOMEM, "out of memory")))

/* The pool's finalizers close the trace, so this works in whatever state that is. */
static void destroy(flyrec_dat_reader *reader)
{
    int number = errno;

    alloc_pool_discard(&reader->memory.pool);
    free(reader);
    errno = number;
}

static KEEP_FRAME int start(flyrec_dat_reader *reader, const char *path)
{
    path = xstrdup(path ? path : "");
    reader->trace = trace_open_any(path, &library_error);
    if (!reader->trace && access(path, R_OK) == 0)
        errno = EBADMSG;
    return reader->trace ? 0 : -1;
}

flyrec_dat_reader *flyrec_dat_open(const char *path)
{
    flyrec_dat_reader *volatile reader = calloc(1, sizeof *reader);

    if (!reader)
        (void)library_fail(ENOMEM, "out of memory");
    if (!reader || guarded(reader, start(reader, path)) == 0)
        return reader;
    destroy(reader);
    return NULL;
}

static KEEP_FRAME int advance(flyrec_dat_reader *reader)
{
    const struct event *event;

    do
        event = reader->event = trace_next(reader->trace);
    while (event && event->time < reader->trace->from);
    if (!event)
        return -1;
    typed_values_take(&reader->typed, event);
    reader->shown = (struct flyrec_dat_event){.time = event->time,
                                              .lost = event->lost,
                                              .instance = event_instance_name(event),
                                              .system = event->format->system,
                                              .name = event->format->name,
                                              .task = event_comm(event),
                                              .cpu = event_cpu(event),
                                              .pid = event->owner.tid,
                                              .field_count = reader->typed.count,
                                              .fields = reader->typed.fields,
                                              .values = reader->typed.values};
    return 0;
}

const struct flyrec_dat_event *flyrec_dat_next(flyrec_dat_reader *reader)
{
    return guarded(reader, advance(reader)) < 0 ? NULL : &reader->shown;
}

static bool has_event(const flyrec_dat_reader *reader)
{
    return reader->event || !library_fail(EINVAL, "flyrec_dat_next() has not given an event");
}

int flyrec_dat_flags(flyrec_dat_reader *reader)
{
    return guarded(reader, has_event(reader) ? context_of(reader->event).flags : -1);
}

int flyrec_dat_preempt_count(flyrec_dat_reader *reader)
{
    return guarded(reader, has_event(reader) ? context_of(reader->event).preempt_count : -1);
}

static const struct format *describe(flyrec_dat_reader *reader, const struct format *recorded)
{
    struct format *format = map_get(&reader->described, recorded->id);
    struct text text = {0};

    if (format)
        return format;
    format_write(recorded, &text);
    format = foreign_format_parse(&reader->trace->foreign, FLYREC_SYSTEM,
                                  (struct span){text.data, text.length}, NULL);
    map_set(&reader->described, recorded->id, format);
    text_free(&text);
    return format;
}

static KEEP_FRAME int write_text(flyrec_dat_reader *reader)
{
    if (!has_event(reader))
        return -1;

    struct event event = *reader->event;

    if (!event_is_foreign(&event))
        event.format = describe(reader, event.format);
    reader->text.length = 0;
    foreign_write_text(&reader->text, &event);
    text_string(&reader->text);
    return 0;
}

const char *flyrec_dat_text(flyrec_dat_reader *reader)
{
    return guarded(reader, write_text(reader)) < 0 ? NULL : reader->text.data;
}

static KEEP_FRAME int seek(flyrec_dat_reader *reader, uint64_t time)
{
    reader->event = NULL;
    trace_seek(reader->trace, time);
    return 0;
}

int flyrec_dat_seek(flyrec_dat_reader *reader, uint64_t time)
{
    return guarded(reader, seek(reader, time));
}

int flyrec_dat_release(flyrec_dat_reader *reader)
{
    if (!reader)
        return -1;

    const char *problem = reader->trace->file.problem.message;
    int result = reader->memory.has_run_out ? library_fail(ENOMEM, "out of memory")
                 : *problem                 ? library_fail(EBADMSG, "%s", problem)
                                            : 0;

    destroy(reader);
    return result;
}
