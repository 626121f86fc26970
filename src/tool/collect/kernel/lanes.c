// SPDX-License-Identifier: MIT
#include "tool/collect/kernel/lanes.h"

#include "util/alloc.h"

#include <stdlib.h>

static struct cpu_lanes *lanes_of_cpu(struct lanes *lanes, size_t cpu)
{
    while (lanes->cpu_count <= cpu)
        *APPEND(lanes->cpus, lanes->cpu_count) = (struct cpu_lanes){0};
    return &lanes->cpus[cpu];
}

static struct lane *lane_of(struct lanes *lanes, struct kernel_trace *trace, uint32_t ring)
{
    struct cpu_lanes *cpu = lanes_of_cpu(lanes, ring / KERNEL_RINGS_PER_CPU);

    for (size_t i = 0; i < cpu->count; i++)
        if (cpu->all[i]->trace == trace && cpu->all[i]->ring == ring)
            return cpu->all[i];

    struct lane *lane = *APPEND(cpu->all, cpu->count) = xzalloc(sizeof *lane);

    lane->trace = trace;
    lane->ring = ring;
    lane->reader.position.sequence = 1;
    return lane;
}

/* Adds the pages that have not been read to their end to the incoming ones. */
static void carry_over(struct lanes *lanes, struct kernel_trace *trace, const struct arena *old)
{
    uint32_t *circle = xrealloc(NULL, old->pool.count * sizeof *circle);

    for (uint32_t ring = 0, rings = arena_rings_used(old); ring < rings; ring++) {
        if (!ring_is_ready(&old->rings[ring]))
            continue;

        struct lane *lane = lane_of(lanes, trace, ring);

        for (size_t i = ring_list_pages(&old->rings[ring], &old->pool, circle); i > 0; i--) {
            const struct page *page = pool_page(&old->pool, circle[i - 1]);

            if (page->trailer.sequence >= lane->reader.position.sequence)
                *image_add_page(&trace->incoming) = *page;
        }
        lane->reader.ring = NULL;
    }
    free(circle);
}

static void take_pages_of(struct lanes *lanes, struct kernel_trace *trace, uint32_t expected)
{
    const struct arena_header header = {.page_count = expected, .pages_in_rings = expected};
    struct image *image = map_get(&lanes->images, trace->number);

    if (image) {
        carry_over(lanes, trace, &image->arena);
        image_free(image);
    } else {
        map_set(&lanes->images, trace->number, image = xzalloc(sizeof *image));
    }
    *image = trace->incoming;
    trace->incoming = (struct image){0};
    image_take_tables(image, &header, sizeof header);
    image_finish(image);
    lanes->damaged_pages += image->damaged_pages;
    for (uint32_t ring = 0, rings = arena_rings_used(&image->arena); ring < rings; ring++) {
        if (!ring_is_ready(&image->arena.rings[ring]))
            continue;

        struct lane *lane = lane_of(lanes, trace, ring);
        struct ring_position position = lane->reader.position;

        ring_reader_start(&lane->reader, &image->arena.rings[ring], &image->arena.pool);
        lane->reader.position = position;
        lane->is_dry = false;
    }
}

size_t lanes_take_pages(struct lanes *lanes, struct kernel_load *load)
{
    struct kernel_trace **traces = kernel_load_traces(load);
    size_t pages = 0;

    for (size_t i = 0; i < load->traces.count; i++) {
        struct kernel_trace *trace = traces[i];
        uint32_t expected = load->is_whole_memory ? trace->label.pages : 0;

        pages += trace->incoming.count;
        if (trace->label.cpus)
            lanes_of_cpu(lanes, trace->label.cpus - 1);
        if (trace->incoming.count || (expected && !map_get(&lanes->images, trace->number)))
            take_pages_of(lanes, trace, expected);
    }
    free(traces);
    return pages;
}

/* After the first page, a loss may also be a drop, or damage, if there has been any of those. */
static void note_loss(struct lanes *lanes, struct lane *lane, bool skipped_pages)
{
    const struct page *page = &lane->page;
    uint64_t lost = page_lost(page);
    bool may_be_drop = !skipped_pages && lane->trace->label.dropped;

    lane->lost += lost;
    if (!lost || (page->trailer.first_event != lost && (may_be_drop || lanes->damaged_pages)))
        return;
    lanes->overwritten += lost;
    lane->trace->overwritten += lost;
    lane->trace->complete_from = max_u64(lane->trace->complete_from, page->timestamp);
}

static bool read_page(struct lanes *lanes, struct lane *lane)
{
    uint64_t last = lane->page.trailer.sequence;
    struct page page;

    lane->is_dry = !lane->reader.ring || !ring_read(&lane->reader, RING_EVERYTHING, &page);
    /* In a dump of this machine, it must not pass for a page of an arena. */
    explicit_bzero(&page.trailer.magic, sizeof page.trailer.magic);
    if (lane->is_dry)
        return false;
    lane->page = page;
    note_loss(lanes, lane, page.trailer.sequence > last + 1);
    page_cursor_start(&lane->cursor, &lane->page);
    return true;
}

static bool has_event(struct lanes *lanes, struct lane *lane)
{
    while (!lane->record.payload && !lane->is_dry) {
        if (!page_cursor_next(&lane->cursor, &lane->record))
            read_page(lanes, lane);
        else if (!record_is_event(&lane->record))
            lane->record.payload = NULL;
    }
    return lane->record.payload;
}

struct lane *lanes_earliest(struct lanes *lanes, size_t cpu)
{
    struct lane *earliest = NULL;

    for (size_t i = 0; i < lanes->cpus[cpu].count; i++) {
        struct lane *lane = lanes->cpus[cpu].all[i];

        if (has_event(lanes, lane) && (!earliest || lane->record.time < earliest->record.time))
            earliest = lane;
    }
    return earliest;
}

struct lane *lanes_find_last_loss(struct lanes *lanes, size_t cpu)
{
    for (size_t i = 0; i < lanes->cpus[cpu].count; i++) {
        struct lane *lane = lanes->cpus[cpu].all[i];

        if (lane->reader.ring)
            lane->lost += ring_lost_at_end(&lane->reader);
        lane->reader.ring = NULL;
        if (lane->lost)
            return lane;
    }
    return NULL;
}

void lanes_free(struct lanes *lanes)
{
    for (struct cpu_lanes *cpu = lanes->cpus; cpu < lanes->cpus + lanes->cpu_count; cpu++) {
        for (size_t i = 0; i < cpu->count; i++)
            free(cpu->all[i]);
        free(cpu->all);
    }
    free(lanes->cpus);
    map_free(&lanes->images, image_destroy);
}
