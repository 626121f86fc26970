// SPDX-License-Identifier: MIT
#include "tool/collect/live.h"

#include "util/alloc.h"

#include <stdlib.h>

struct live_source {
    struct drain_stream *stream;
    struct recent_pages *tail;
    struct page page;
};

static const struct page *next_page(void *data)
{
    struct live_source *source = data;
    bool found = drain_read(source->stream, RING_EVERYTHING, &source->page);

    drain_release(source->stream);
    if (found && source->tail)
        recent_pages_add(source->tail, source->stream, &source->page, 1);
    return found ? &source->page : NULL;
}

void live_start(struct live *live, struct arena *arena)
{
    *live = (struct live){.drain = drain_create(arena)};
    live->merge.formats = &live->drain->formats;
}

void live_poll(struct live *live, bool last)
{
    struct drain *drain = live->drain;

    live->until = last ? UINT64_MAX : drain_round_limit(drain);
    if (last) {
        uint64_t now = clock_ns(TRACE_CLOCK);

        drain_give_up(drain);
        drain_end(drain, now);
    } else {
        drain_refresh(drain);
    }
    while (live->count < drain->count) {
        struct live_source *source = xzalloc(sizeof *source);

        source->stream = drain->streams[live->count];
        source->tail = live->tail;
        merge_add(&live->merge, (uint32_t)live->count, next_page, source);
        *APPEND(live->sources, live->count) = source;
    }
    for (size_t i = 0; i < live->count; i++)
        drain_take_request(live->sources[i]->stream);
    merge_refill(&live->merge);
}

const struct event *live_next(struct live *live)
{
    return merge_next(&live->merge, live->until);
}

void live_close(struct live *live)
{
    for (size_t i = 0; i < live->count; i++)
        free(live->sources[i]);
    free(live->sources);
    merge_free(&live->merge);
    drain_destroy(live->drain);
}
