// SPDX-License-Identifier: MIT
#include "tracedat/merge.h"

#include "util/alloc.h"

#include <stdlib.h>

struct merge_stream {
    struct event event;
    next_page_fn *next_page;
    next_event_fn *next_event;
    void *source;
    struct page_cursor cursor;
    bool has_fragments;
    struct text pieces[EVENT_MAX_SPANS];
    struct span reassembled[EVENT_MAX_SPANS];
};

/* The sort key is copied here, so that sifting does not dereference the streams. */
struct merge_entry {
    uint64_t time;
    uint32_t id;
    struct merge_stream *stream;
};

static void drop_fragments(struct merge_stream *stream)
{
    for (size_t i = 0; i < EVENT_MAX_SPANS; i++)
        text_free(&stream->pieces[i]);
    stream->has_fragments = false;
}

/* Fragments after a lost one are dropped, so a span is always a prefix of the original. */
static void follow_fragments(struct merge_stream *stream)
{
    struct event *event = &stream->event;
    struct fragment_event fragment;

    if (stream->has_fragments && (event->reassembled || event->lost))
        drop_fragments(stream);
    event->reassembled = NULL;
    if (event_is(event, &fragment_schema)) {
        event_decode(event, &fragment);
        if (fragment.span < EVENT_MAX_SPANS &&
            fragment.offset == stream->pieces[fragment.span].length)
            text_add_bytes(&stream->pieces[fragment.span], fragment.data.data, fragment.data.size);
        stream->has_fragments = true;
    } else if (stream->has_fragments) {
        for (size_t i = 0; i < EVENT_MAX_SPANS; i++)
            stream->reassembled[i] =
                (struct span){stream->pieces[i].data, stream->pieces[i].length};
        event->reassembled = stream->reassembled;
    }
}

static bool read_event(struct merge *merge, struct merge_stream *stream)
{
    struct event *event = &stream->event;
    const struct format *format = NULL;
    struct record record;
    uint64_t lost = 0;

    while (!format) {
        if (page_cursor_next(&stream->cursor, &record)) {
            format = record_format(merge->formats, &record);
            if (format)
                break;
            stream->cursor.damaged = true;
            stream->cursor.offset = record.offset;
        }
        if (stream->cursor.damaged && merge->on_damage)
            merge->on_damage(stream->source, offsetof(struct page, data) + stream->cursor.offset);
        stream->cursor = (struct page_cursor){0};

        const struct page *page = stream->next_page(stream->source);

        if (!page)
            return false;
        page_cursor_start(&stream->cursor, page);
        lost += page_lost(page);
        event->owner = page->trailer.owner;
        event->owner.name[sizeof event->owner.name - 1] = '\0';
    }
    event->time = record.time;
    event->lost = lost;
    event->size = record.size;
    event->payload = record.payload;
    event->format = format;
    /* Several threads may have written one page. */
    event->owner.tid = record_tid(&record);
    follow_fragments(stream);
    return true;
}

static bool advance(struct merge *merge, struct merge_entry *entry)
{
    struct merge_stream *stream = entry->stream;
    bool has_event = stream->next_event ? stream->next_event(stream->source, &stream->event)
                                        : read_event(merge, stream);

    entry->time = stream->event.time;
    return has_event;
}

static bool earlier(const struct merge_entry *a, const struct merge_entry *b)
{
    /* Without branches, which no processor could predict. */
    return (a->time < b->time) | ((a->time == b->time) & (a->id < b->id));
}

static void swap(struct merge *merge, size_t a, size_t b)
{
    struct merge_entry entry = merge->entries[a];

    merge->entries[a] = merge->entries[b];
    merge->entries[b] = entry;
}

static void sift_down(struct merge *merge, size_t at)
{
    struct merge_entry *entries = merge->entries;

    for (size_t child; (child = 2 * at + 1) < merge->ready; at = child) {
        if (child + 1 < merge->ready)
            child += earlier(&entries[child + 1], &entries[child]);
        if (!earlier(&entries[child], &entries[at]))
            return;
        swap(merge, at, child);
    }
}

static void replace_delivered(struct merge *merge)
{
    if (!merge->top_delivered)
        return;
    merge->top_delivered = false;
    if (!advance(merge, &merge->entries[0]))
        swap(merge, 0, --merge->ready);
    sift_down(merge, 0);
}

static struct merge_stream *add_stream(struct merge *merge, uint32_t id, void *source)
{
    struct merge_stream *stream = xzalloc(sizeof *stream);

    stream->event.stream = id;
    stream->source = source;
    *APPEND(merge->entries, merge->count) = (struct merge_entry){0, id, stream};
    return stream;
}

void merge_add(struct merge *merge, uint32_t id, next_page_fn *next_page, void *source)
{
    add_stream(merge, id, source)->next_page = next_page;
}

void merge_add_stored(struct merge *merge, const struct instance *instance, uint32_t cpu,
                      next_page_fn *next_page, next_event_fn *next_event, void *source)
{
    struct merge_stream *stream = add_stream(merge, instance->index << CPU_BITS | cpu, source);

    stream->event.instance = instance;
    stream->next_page = next_page;
    stream->next_event = next_event;
}

void merge_refill(struct merge *merge)
{
    replace_delivered(merge);
    for (size_t i = merge->ready; i < merge->count; i++)
        if (advance(merge, &merge->entries[i]))
            swap(merge, i, merge->ready++);
    for (size_t i = merge->ready / 2; i-- > 0;)
        sift_down(merge, i);
}

const struct event *merge_next(struct merge *merge, uint64_t until)
{
    replace_delivered(merge);
    if (merge->ready == 0 || merge->entries[0].time > until)
        return NULL;
    merge->top_delivered = true;
    return &merge->entries[0].stream->event;
}

void *merge_last_source(const struct merge *merge)
{
    return merge->entries[0].stream->source;
}

void merge_free(struct merge *merge)
{
    for (size_t i = 0; i < merge->count; i++) {
        drop_fragments(merge->entries[i].stream);
        free(merge->entries[i].stream);
    }
    free(merge->entries);
}
