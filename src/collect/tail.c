// SPDX-License-Identifier: MIT
#include "collect/tail.h"

#include "collect/page_builder.h"
#include "collect/recording.h"
#include "util/alloc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct tail_stream {
    bool is_definition;
    uint64_t added;
    struct page *pages; /* a circle, except for definitions */
    size_t count;
};

void tail_add(struct tail *tail, const struct drain_stream *stream, const struct page *pages,
              size_t count)
{
    struct tail_stream *kept = map_get(&tail->streams, stream->ring);

    if (!kept && count) {
        map_set(&tail->streams, stream->ring, kept = xzalloc(sizeof *kept));
        kept->is_definition = stream->kind == RING_DEFINITIONS;
    }
    for (size_t i = 0; i < count; i++, kept->added++) {
        if (kept->is_definition || kept->count < TAIL_PAGES)
            *APPEND(kept->pages, kept->count) = pages[i];
        else if (count - i <= TAIL_PAGES)
            kept->pages[kept->added % TAIL_PAGES] = pages[i];
    }
}

static const struct page *page_at(const struct tail_stream *stream, size_t index)
{
    return &stream->pages[(stream->added + index) % stream->count];
}

/* `*dropped` grows by the events that came before the first page. */
static bool spool_stream(struct spool *spool, uint32_t ring, const struct tail_stream *stream,
                         uint64_t *dropped)
{
    const struct page *first = page_at(stream, 0);
    uint64_t earlier =
        first->trailer.first_event - min_u64(page_lost(first), first->trailer.first_event);
    bool written = true;

    if (stream->added > stream->count && earlier) {
        struct page gap;

        page_builder_start_gap(&gap, first->timestamp,
                               ring_is_outlet(ring) ? TYPE_DEVICE_GAP : TYPE_GAP,
                               first->trailer.owner.tid, earlier);
        gap.trailer = first->trailer;
        written = spool_add(spool, ring, false, &gap, 1);
        *dropped += earlier;
    }
    for (size_t i = 0; written && i < stream->count; i++)
        written = spool_add(spool, ring, stream->is_definition, page_at(stream, i), 1);
    return written;
}

bool tail_write(const struct tail *tail, const struct drain *drain, struct text *facts,
                const char *scratch, int fd)
{
    struct thread_names names = {0};
    struct text tasks = {0};
    uint64_t dropped = 0;
    struct spool spool;
    bool written = true;

    if (!spool_create(&spool, scratch, 0, &(struct error){0}))
        return false;
    map_for_each (slot, &tail->streams) {
        const struct tail_stream *stream = slot->value;
        uint32_t ring = (uint32_t)slot->key;

        written = written && spool_stream(&spool, ring, stream, &dropped);
        for (size_t i = 0; i < stream->count && !ring_is_kernels(ring); i++)
            thread_names_learn(&names, page_at(stream, i));
    }
    thread_names_write(&names, &tasks);
    recording_add_origin(facts, drain->arena->header);
    if (dropped)
        facts_add(facts, "overwritten", "%" PRIu64, dropped);
    written =
        written && spool_join(&spool, (struct trace_head){&drain->formats, &tasks, facts}, fd);

    int problem = errno;

    spool_close(&spool);
    unlink(scratch);
    thread_names_free(&names);
    text_free(&tasks);
    errno = problem;
    return written;
}

static void free_stream(void *stream)
{
    free(((struct tail_stream *)stream)->pages);
    free(stream);
}

void tail_free(struct tail *tail)
{
    map_free(&tail->streams, free_stream);
}
