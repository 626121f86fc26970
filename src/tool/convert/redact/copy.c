// SPDX-License-Identifier: MIT
#include "tool/convert/redact/copy.h"

#include "shared/ring/kernel_pages.h"
#include "tool/collect/page_builder.h"
#include "tool/collect/spool.h"
#include "tool/convert/redact/event.h"
#include "util/alloc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define THREAD_NAME "redacted"
#define MANY_STREAMS 256 /* with more streams, each buffers only one page */
#define FRAGMENT_BYTES 3900

struct redacted_stream {
    uint32_t id;
    struct page *pages;
    size_t count; /* of full pages */
    struct page_builder builder;
    struct page_trailer trailer;
    uint64_t lost;              /* events lost just before the open page */
    uint64_t lost_in_fragments; /* losses marked on fragments, which pass to the next whole event */
};

struct redacted_copy {
    struct redactor redactor;
    struct spool spool;
    struct map streams, tasks;
    size_t batch_pages;
    const struct format
        *fragment; /* the format of a large event's pieces, or NULL if none was seen */
    int problem;
};

static void close_page(struct redacted_copy *copy, struct redacted_stream *stream, bool is_last)
{
    if (stream->builder.page)
        page_seal(&stream->pages[stream->count++], stream->builder.length, stream->lost);
    stream->builder.page = NULL;
    if (!stream->count || (stream->count < copy->batch_pages && !is_last))
        return;
    if (!copy->problem && !spool_add(&copy->spool, stream->id, false, stream->pages, stream->count))
        copy->problem = errno;
    stream->count = 0;
}

/* A kernel driver's pages are named for their CPU, and not for a thread. */
static struct page_owner owner_of(const struct event *event)
{
    struct page_owner owner = {
        .process = event->owner.process, .pid = event->owner.pid, .tid = 0, .name = THREAD_NAME};

    if (owner.process == KERNEL_PROCESS)
        memcpy(owner.name, event->owner.name, sizeof owner.name - 1);
    return owner;
}

static uint8_t *reserve(struct redacted_copy *copy, struct redacted_stream *stream,
                        const struct event *event, uint64_t lost, size_t size)
{
    const struct page_owner *owner = &stream->trailer.owner;
    uint64_t time = max_u64(event->time, stream->builder.time);
    bool goes_on = stream->builder.page && !lost && owner->process == event->owner.process &&
                   owner->pid == event->owner.pid;
    uint8_t *payload = goes_on ? page_builder_add(&stream->builder, time, (uint32_t)size) : NULL;

    if (payload)
        return payload;
    close_page(copy, stream, false);
    stream->lost = lost;
    stream->trailer.sequence++;
    stream->trailer.first_event += lost;
    stream->trailer.owner = owner_of(event);
    stream->pages[stream->count].trailer = stream->trailer;
    stream->builder = page_builder_start(&stream->pages[stream->count], time);
    return page_builder_add(&stream->builder, time, (uint32_t)size);
}

static size_t size_with(size_t fixed, const struct span *spans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fixed += spans[i].size;
    return (fixed + 3) & ~(size_t)3;
}

static void fill(uint8_t *payload, const struct format *format, const void *fixed,
                 const struct span *spans, size_t count)
{
    size_t offset = format->min_size;

    memset(payload, 0, size_with(offset, spans, count));
    memcpy(payload, fixed, offset);
    for (size_t i = 0; i < count; offset += spans[i++].size) {
        memcpy(payload + format->span_offsets[i],
               &(uint32_t){(uint32_t)(spans[i].size << 16 | offset)}, sizeof(uint32_t));
        if (spans[i].size)
            memcpy(payload + offset, spans[i].data, spans[i].size);
    }
}

static void add_fragments(struct redacted_copy *copy, struct redacted_stream *stream,
                          const struct event *event, size_t index, uint64_t *lost)
{
    struct span whole = copy->redactor.spans[index];
    struct {
        struct common_fields common;
        struct fragment_event event;
    } fixed = {{.type = copy->fragment->id, .flags = RECORD_IS_PART, .tid = event->owner.tid},
               {.offset = 0, .total = whole.size, .span = (uint32_t)index}};

    for (uint64_t *at = &fixed.event.offset; *at < whole.size; *at += FRAGMENT_BYTES, *lost = 0) {
        struct span piece = {(const char *)whole.data + *at,
                             min_u64(whole.size - *at, FRAGMENT_BYTES)};

        fill(reserve(copy, stream, event, *lost, size_with(copy->fragment->min_size, &piece, 1)),
             copy->fragment, &fixed, &piece, 1);
    }
}

static void add_event(struct redacted_copy *copy, struct redacted_stream *stream,
                      const struct event *event, uint64_t lost)
{
    const struct format *format = redactor_take(&copy->redactor, event);
    struct span *spans = copy->redactor.spans;

    /* What does not fit a page goes into fragments, as it did in the original trace. */
    while (size_with(format->min_size, spans, format->span_count) > RECORD_PAYLOAD_MAX) {
        size_t largest = 0;

        for (size_t i = 1; i < format->span_count; i++)
            largest = spans[i].size > spans[largest].size ? i : largest;
        if (copy->fragment)
            add_fragments(copy, stream, event, largest, &lost);
        spans[largest].size = 0;
    }
    fill(reserve(copy, stream, event, lost, size_with(format->min_size, spans, format->span_count)),
         format, copy->redactor.fixed.data, spans, format->span_count);
    stream->trailer.first_event++;
    if (event->owner.tid > 0)
        map_set(&copy->tasks, (uint32_t)event->owner.tid, copy);
}

static bool is_definition(const struct event *event)
{
    return event_is(event, &process_schema) || event_is(event, &device_schema) ||
           event_is(event, &program_schema) || event_is(event, &signature_schema) ||
           event_is(event, &site_schema) || event_is(event, &instrumentation_schema) ||
           event_is(event, &untraced_schema) || event_is(event, &unread_python_schema);
}

static void take(struct redacted_copy *copy, const struct event *event)
{
    struct redacted_stream *stream = map_get(&copy->streams, event->stream);

    if (!stream) {
        map_set(&copy->streams, event->stream, stream = xzalloc(sizeof *stream));
        *stream = (struct redacted_stream){
            .id = event->stream,
            .pages = xzalloc(copy->batch_pages * sizeof(struct page)),
            .trailer = {.ring = event->stream, .version = PAGE_VERSION, .magic = PAGE_MAGIC}};
    }
    /* Mark the page, so that a reader that seeks past it still reads its definitions. */
    if (is_definition(event))
        stream->trailer.kind = stream->pages[stream->count].trailer.kind = RING_DEFINITIONS;
    stream->lost_in_fragments += event->lost;
    /* Only a forged format is larger than a page. */
    if (event->format->min_size > RECORD_PAYLOAD_MAX)
        return;
    if (!event_is(event, &fragment_schema)) {
        add_event(copy, stream, event, stream->lost_in_fragments);
        stream->lost_in_fragments = 0;
    } else if (event->format->span_count == 1 &&
               event->format->min_size == sizeof(struct common_fields) +
                                              offsetof(struct fragment_event, end_of_fixed) +
                                              sizeof(uint32_t)) {
        copy->fragment = event->format;
    }
}

static void free_stream(void *stream)
{
    free(((struct redacted_stream *)stream)->pages);
    free(stream);
}

static void join(struct redacted_copy *copy, const struct trace *trace, struct output *output)
{
    struct metadata metadata = {0};
    struct text tasks = {0};
    int fd = output_begin(output);

    redact_metadata(&metadata, &trace->metadata);
    map_for_each (slot, &copy->tasks)
        text_printf(&tasks, "%" PRIu64 " " THREAD_NAME "\n", slot->key);

    bool written =
        fd >= 0 && output_end(output, fd,
                              spool_join(&copy->spool,
                                         (struct trace_head){.formats = &copy->redactor.formats,
                                                             .tasks = &tasks,
                                                             .metadata = &metadata},
                                         fd));

    copy->problem = written ? 0 : errno;
    metadata_free(&metadata);
    text_free(&tasks);
}

bool redact_trace(struct trace *trace, struct output *output)
{
    struct redacted_copy *copy = xzalloc(sizeof *copy);
    char *spool_path = xasprintf("%s.spool", output->scratch);
    int problem = spool_create(&copy->spool, spool_path, 0, &(struct error){0}) ? 0 : errno;

    if (!problem) {
        redactor_init(&copy->redactor, &trace->formats);
        copy->batch_pages = trace->stream_count > MANY_STREAMS ? 1 : BATCH_PAGES;
        for (const struct event *event; !copy->problem && (event = trace_next(trace));)
            if (!event_is_foreign(event))
                take(copy, event);
        map_for_each (slot, &copy->streams)
            close_page(copy, slot->value, true);
        if (!copy->problem)
            join(copy, trace, output);
        problem = copy->problem;
        unlink(spool_path);
        spool_close(&copy->spool);
        redactor_free(&copy->redactor);
    }
    map_free(&copy->streams, free_stream);
    map_free(&copy->tasks, NULL);
    free(spool_path);
    free(copy);
    errno = problem;
    return !problem;
}
