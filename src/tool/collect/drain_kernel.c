// SPDX-License-Identifier: MIT
/* The streams of flyrec.ko's CPUs, and those that the collector queues from what Linux tells it. */
#include "tool/collect/drain_source.h"

#define OPEN_PAGE_NS NS_PER_SECOND /* a queue's page is taken at that age, full or not */
#define BUSY_KERNEL_POLL_NS NS_PER_MS
#define IDLE_KERNEL_POLL_NS (5 * NS_PER_MS)

void drain_add_kernel(struct drain *drain, struct kernel_streams *kernel)
{
    drain->kernel = kernel;
    kernel->add_point = format_registry_add_kernel_point;
    kernel->owner = &drain->registry;
}

static void count_kernel_losses(struct drain *drain)
{
    struct ring_cursors *cursors = &drain->kernel->cursors;

    drain->overwritten += cursors->overwritten - drain->kernel_counted.overwritten;
    drain->damaged_pages += cursors->damaged_pages - drain->kernel_counted.damaged_pages;
    drain->kernel_counted.overwritten = cursors->overwritten;
    drain->kernel_counted.damaged_pages = cursors->damaged_pages;
}

static bool read_kernel(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    struct drain *drain = stream->drain;
    size_t cpu = stream->ring - FIRST_KERNEL_RING;
    struct page_cursor cursor;
    struct record record;

    if (!drain->kernel || cpu >= drain->kernel->cpu_count)
        return false;

    bool found = kernel_streams_read(drain->kernel, cpu, reach, drain->end_time != 0, out);

    count_kernel_losses(drain);
    if (!found)
        return false;
    drain->kernel->lost += page_lost(out);
    out->trailer.arena = drain->arena->id;
    out->trailer.ring = stream->ring;
    for (page_cursor_start(&cursor, out); page_cursor_next(&cursor, &record);)
        drain_accept_record(drain, &record);
    return true;
}

static bool read_cpu(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    return drain_read_in_window(stream, reach, out, read_kernel);
}

/* The module's rings cannot ask, so each round reads them. */
static bool cpu_asks(struct drain_stream *stream)
{
    (void)stream;
    return true;
}

static const struct drain_source cpu_source = {
    .read = read_cpu, .take_request = cpu_asks, .skip = drain_skip_ring_page};

struct drain_stream *drain_stream_of_cpu(struct drain *drain, uint32_t ring)
{
    struct drain_stream *stream = map_get(&drain->kernel_cpus, ring);

    if (!stream)
        map_set(&drain->kernel_cpus, ring, stream = drain_add_stream(drain, ring, &cpu_source));
    return stream;
}

void drain_refresh_kernel(struct drain *drain)
{
    if (!drain->kernel || drain->end_time)
        return;
    kernel_streams_refresh(drain->kernel);
    for (uint32_t cpu = 0; cpu < drain->kernel->cpu_count; cpu++)
        drain_stream_of_cpu(drain, FIRST_KERNEL_RING + cpu);
    count_kernel_losses(drain);
}

uint64_t drain_poll_timeout_ns(const struct drain *drain, uint64_t at_most)
{
    if (!drain->kernel)
        return at_most;
    return min_u64(at_most, drain->kernel->is_busy ? BUSY_KERNEL_POLL_NS : IDLE_KERNEL_POLL_NS);
}

static void count_queued_page(struct drain_stream *stream, const struct page *page)
{
    struct drain *drain = stream->drain;
    struct page_cursor cursor;
    struct record record;

    for (page_cursor_start(&cursor, page); page_cursor_next(&cursor, &record); drain->events++)
        drain->system_events++;
    drain->lost += page_lost(page);
    drain->system_lost += page_lost(page);
}

static bool read_queue(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    if (!page_queue_take(
            &stream->queue,
            reach == RING_EVERYTHING ? UINT64_MAX : clock_ns(TRACE_CLOCK) - OPEN_PAGE_NS, out))
        return false;
    count_queued_page(stream, out);
    return true;
}

static bool queue_asks(struct drain_stream *stream)
{
    return stream->queue.count > BATCH_PAGES;
}

static const struct drain_source queue_source = {
    .read = read_queue, .take_request = queue_asks, .skip = count_queued_page};

struct drain_stream *drain_queued_stream(struct drain *drain, uint32_t ring)
{
    struct drain_stream *stream = map_get(&drain->queued_streams, ring);

    if (stream)
        return stream;
    if (ring_is_systems(ring))
        format_registry_add_system_gap(&drain->registry);
    else
        format_registry_add_builtin(&drain->registry, &off_cpu_schema, TYPE_OFF_CPU);
    map_set(&drain->queued_streams, ring, stream = drain_add_stream(drain, ring, &queue_source));
    stream->queue = (struct page_queue){.trailer = {.arena = drain->arena->id,
                                                    .ring = ring,
                                                    .version = PAGE_VERSION,
                                                    .magic = PAGE_MAGIC},
                                        .limit = drain->queued_pages};
    return stream;
}

struct page_queue *drain_queue_of(struct drain *drain, uint32_t ring)
{
    return &drain_queued_stream(drain, ring)->queue;
}
