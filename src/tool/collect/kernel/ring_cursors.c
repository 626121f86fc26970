// SPDX-License-Identifier: MIT
#include "tool/collect/kernel/ring_cursors.h"

#include "util/alloc.h"

#include <stdlib.h>

static struct cpu_cursors *cursors_of_cpu(struct ring_cursors *cursors, size_t cpu)
{
    while (cursors->cpu_count <= cpu)
        *APPEND(cursors->cpus, cursors->cpu_count) = (struct cpu_cursors){0};
    return &cursors->cpus[cpu];
}

static struct ring_cursor *cursor_of(struct ring_cursors *cursors, struct kernel_trace *trace,
                                     uint32_t ring)
{
    struct cpu_cursors *cpu = cursors_of_cpu(cursors, ring / KERNEL_RINGS_PER_CPU);

    for (size_t i = 0; i < cpu->count; i++)
        if (cpu->all[i]->trace == trace && cpu->all[i]->ring == ring)
            return cpu->all[i];

    struct ring_cursor *cursor = *APPEND(cpu->all, cpu->count) = xzalloc(sizeof *cursor);

    cursor->trace = trace;
    cursor->ring = ring;
    cursor->reader.position.sequence = 1;
    return cursor;
}

/* Copies the pages that still have unread records to the trace's incoming pages. */
static void carry_over(struct ring_cursors *cursors, struct kernel_trace *trace,
                       const struct arena *old)
{
    uint32_t *circle = xrealloc(NULL, old->pool.count * sizeof *circle);

    for (uint32_t ring = 0, rings = arena_rings_used(old); ring < rings; ring++) {
        if (!ring_is_ready(&old->rings[ring]))
            continue;

        struct ring_cursor *cursor = cursor_of(cursors, trace, ring);

        for (size_t i = ring_list_pages(&old->rings[ring], &old->pool, circle); i > 0; i--) {
            const struct page *page = pool_page(&old->pool, circle[i - 1]);

            if (page->trailer.sequence >= cursor->reader.position.sequence)
                *image_add_page(&trace->incoming) = *page;
        }
        cursor->reader.ring = NULL;
    }
    free(circle);
}

static void take_pages_of(struct ring_cursors *cursors, struct kernel_trace *trace,
                          uint32_t expected)
{
    const struct arena_header header = {.page_count = expected, .pages_in_rings = expected};
    struct image *image = map_get(&cursors->images, trace->number);

    if (image) {
        carry_over(cursors, trace, &image->arena);
        image_free(image);
    } else {
        map_set(&cursors->images, trace->number, image = xzalloc(sizeof *image));
    }
    *image = trace->incoming;
    trace->incoming = (struct image){0};
    image_take_tables(image, &header, sizeof header);
    image_finish(image);
    cursors->damaged_pages += image->damaged_pages;
    for (uint32_t ring = 0, rings = arena_rings_used(&image->arena); ring < rings; ring++) {
        if (!ring_is_ready(&image->arena.rings[ring]))
            continue;

        struct ring_cursor *cursor = cursor_of(cursors, trace, ring);
        struct ring_position position = cursor->reader.position;

        ring_reader_start(&cursor->reader, &image->arena.rings[ring], &image->arena.pool);
        cursor->reader.position = position;
        cursor->is_dry = false;
    }
}

size_t ring_cursors_take_pages(struct ring_cursors *cursors, struct kernel_load *load)
{
    struct kernel_trace **traces = kernel_load_traces(load);
    size_t pages = 0;

    for (size_t i = 0; i < load->traces.count; i++) {
        struct kernel_trace *trace = traces[i];
        uint32_t expected = load->is_whole_memory ? trace->label.pages : 0;

        pages += trace->incoming.count;
        if (trace->label.cpus)
            cursors_of_cpu(cursors, trace->label.cpus - 1);
        if (trace->incoming.count || (expected && !map_get(&cursors->images, trace->number)))
            take_pages_of(cursors, trace, expected);
    }
    free(traces);
    return pages;
}

/* A loss counts as overwriting, unless it is mid-ring and drops or damage could explain it. */
static void note_loss(struct ring_cursors *cursors, struct ring_cursor *cursor, bool skipped_pages)
{
    const struct page *page = &cursor->page;
    uint64_t lost = page_lost(page);
    bool may_be_drop = !skipped_pages && cursor->trace->label.dropped;

    cursor->lost += lost;
    if (!lost || (page->trailer.first_event != lost && (may_be_drop || cursors->damaged_pages)))
        return;
    cursors->overwritten += lost;
    cursor->trace->overwritten += lost;
    cursor->trace->complete_from = max_u64(cursor->trace->complete_from, page->timestamp);
}

static bool read_page(struct ring_cursors *cursors, struct ring_cursor *cursor)
{
    uint64_t last = cursor->page.trailer.sequence;
    struct page page;

    cursor->is_dry = !cursor->reader.ring || !ring_read(&cursor->reader, RING_EVERYTHING, &page);
    /* Erase the magic, or a dump of this machine would show this stack copy as an arena's page. */
    explicit_bzero(&page.trailer.magic, sizeof page.trailer.magic);
    if (cursor->is_dry)
        return false;
    cursor->page = page;
    note_loss(cursors, cursor, page.trailer.sequence > last + 1);
    page_cursor_start(&cursor->records, &cursor->page);
    return true;
}

static bool has_event(struct ring_cursors *cursors, struct ring_cursor *cursor)
{
    while (!cursor->record.payload && !cursor->is_dry) {
        if (!page_cursor_next(&cursor->records, &cursor->record))
            read_page(cursors, cursor);
        else if (!record_is_event(&cursor->record))
            cursor->record.payload = NULL;
    }
    return cursor->record.payload;
}

struct ring_cursor *ring_cursors_earliest(struct ring_cursors *cursors, size_t cpu)
{
    struct ring_cursor *earliest = NULL;

    for (size_t i = 0; i < cursors->cpus[cpu].count; i++) {
        struct ring_cursor *cursor = cursors->cpus[cpu].all[i];

        if (has_event(cursors, cursor) &&
            (!earliest || cursor->record.time < earliest->record.time))
            earliest = cursor;
    }
    return earliest;
}

struct ring_cursor *ring_cursors_find_last_loss(struct ring_cursors *cursors, size_t cpu)
{
    for (size_t i = 0; i < cursors->cpus[cpu].count; i++) {
        struct ring_cursor *cursor = cursors->cpus[cpu].all[i];

        if (cursor->reader.ring)
            cursor->lost += ring_lost_at_end(&cursor->reader);
        cursor->reader.ring = NULL;
        if (cursor->lost)
            return cursor;
    }
    return NULL;
}

void ring_cursors_free(struct ring_cursors *cursors)
{
    for (struct cpu_cursors *cpu = cursors->cpus; cpu < cursors->cpus + cursors->cpu_count; cpu++) {
        for (size_t i = 0; i < cpu->count; i++)
            free(cpu->all[i]);
        free(cpu->all);
    }
    free(cursors->cpus);
    map_free(&cursors->images, image_destroy);
}
