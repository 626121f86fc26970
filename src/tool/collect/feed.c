// SPDX-License-Identifier: MIT
#include "tool/collect/feed.h"

#include "util/alloc.h"

#include <stdlib.h>

struct queued_page {
    struct queued_page *next;
    struct page page;
};

struct feed_stream {
    struct queued_page *current; /* the page that the merge is reading */
    struct queued_page *first, *last;
};

static const struct page *next_page(void *source)
{
    struct feed_stream *stream = source;

    free(stream->current);
    stream->current = stream->first;
    if (!stream->current)
        return NULL;
    stream->first = stream->first->next;
    return &stream->current->page;
}

void feed_add(struct feed *feed, size_t stream, const struct page *pages, size_t count)
{
    while (feed->count <= stream) {
        struct feed_stream *added = xzalloc(sizeof *added);

        merge_add(&feed->merge, (uint32_t)feed->count, next_page, added);
        *APPEND(feed->streams, feed->count) = added;
    }
    for (struct feed_stream *to = feed->streams[stream]; count > 0; count--) {
        struct queued_page *copy = xrealloc(NULL, sizeof *copy);

        copy->next = NULL;
        copy->page = *pages++;
        *(to->first ? &to->last->next : &to->first) = copy;
        to->last = copy;
        feed->has_new_pages = true;
    }
}

const struct event *feed_next(struct feed *feed, uint64_t until)
{
    if (feed->has_new_pages)
        merge_refill(&feed->merge);
    feed->has_new_pages = false;
    return merge_next(&feed->merge, until);
}

void feed_free(struct feed *feed)
{
    for (size_t i = 0; i < feed->count; i++) {
        while (next_page(feed->streams[i]))
            continue;
        free(feed->streams[i]);
    }
    free(feed->streams);
    merge_free(&feed->merge);
}
