// SPDX-License-Identifier: MIT
#include "tool/collect/kernel/streams.h"

#include "shared/events/levels.h"
#include "tool/collect/page_builder.h"
#include "tracedat/event.h"
#include "util/alloc.h"

#include <stdio.h>
#include <stdlib.h>

/* Allows for a writer that has read the clock, but has not yet published its record. */
#define WRITE_MARGIN_NS 20000

#define MAX_UNFORMATTED_BYTES 256
#define CRASH_CHANNEL "kernel"

struct cpu_stream {
    struct page page;
    struct page_builder builder; /* its `page` is NULL between pages */
    uint64_t lost, held;         /* events lost before the page, and events in it */
    uint64_t time, sequence, events;
    uint64_t crash_time; /* of the last oops or panic, as it is stored */
    uint16_t crash_point;
};

/* The fields of "%u %s". */
struct unformatted_fields {
    struct common_fields common;
    uint32_t point, location;
    char digits[2 * MAX_UNFORMATTED_BYTES + 4];
};

uint64_t kernel_streams_time(const struct kernel_streams *streams, uint64_t time)
{
    const struct kernel_load_label *label = &streams->load->label;

    if (streams->joins_a_program || !time)
        return time - min_u64(time, label->clock_offset);

    int64_t in_log = kernel_log_time(&label->log_clock, time);

    return in_log > 0 ? (uint64_t)in_log : 0;
}

uint64_t kernel_streams_lead(const struct kernel_streams *streams)
{
    const struct kernel_load_label *label = &streams->load->label;
    const struct kernel_log_clock *clock = &label->log_clock;

    return label->clock_offset +
           (clock->count ? (uint64_t)clock->samples[clock->count - 1].lead : 0);
}

void kernel_streams_refresh(struct kernel_streams *streams)
{
    bool is_live = streams->folder && streams->folder->is_live;

    streams->until = is_live ? clock_ns(TRACE_CLOCK) - WRITE_MARGIN_NS : UINT64_MAX;
    if (is_live)
        kernel_folder_sweep(streams->folder);
    streams->is_busy = ring_cursors_take_pages(&streams->cursors, streams->load) != 0;
    while (streams->cpu_count < streams->cursors.cpu_count)
        *APPEND(streams->cpus, streams->cpu_count) = xzalloc(sizeof(struct cpu_stream));
}

void kernel_streams_skip(struct kernel_streams *streams)
{
    kernel_streams_refresh(streams);
    for (size_t cpu = 0; cpu < streams->cpu_count; cpu++) {
        for (struct ring_cursor *cursor; (cursor = ring_cursors_earliest(&streams->cursors, cpu));)
            cursor->record.payload = NULL;
        for (size_t i = 0; i < streams->cursors.cpus[cpu].count; i++) {
            struct ring_cursor *cursor = streams->cursors.cpus[cpu].all[i];

            cursor->lost = cursor->trace->overwritten = cursor->trace->complete_from = 0;
        }
    }
    streams->cursors.overwritten = 0;
}

/* `stored` is NULL for a point that is missing. */
static const struct format *format_of(struct kernel_streams *streams,
                                      const struct kernel_trace *trace,
                                      const struct kernel_point *stored,
                                      const struct common_fields *common)
{
    static const enum point_kind kinds[KERNEL_POINT_KINDS] = {POINT_LOG, POINT_DATA,
                                                              POINT_ASSERTION, POINT_LOG};
    bool is_crash = stored && stored->kind == KERNEL_POINT_CRASH;
    uint64_t key = (uint64_t)(is_crash ? 0 : trace->number) << 32 |
                   (uint32_t)common->preempt_count << 17 | (stored ? common->type + 1u : 0);
    const struct format *format = map_get(&streams->formats, key);
    struct point point = {.kind = POINT_LOG,
                          .level = common->preempt_count,
                          .line = 0,
                          .channel = is_crash ? CRASH_CHANNEL : trace->label.name,
                          .file = "",
                          .format = "[format %u is missing] %s"};

    if (format)
        return format;
    if (stored) {
        point.kind = kinds[stored->kind];
        point.line = stored->line;
        point.file = stored->text;
        point.format = point.kind == POINT_DATA ? POINT_DATA_FORMAT : strchr(stored->text, 0) + 1;
    }
    format = streams->add_point(streams->owner, &point);
    map_set(&streams->formats, key, (void *)format);
    return format;
}

/* Rewrites a record whose format is missing as one that prints its bytes in hexadecimal. */
static void wrap(struct record *record, struct unformatted_fields *fields)
{
    const size_t start = offsetof(struct unformatted_fields, digits);
    size_t size = record->size - sizeof fields->common, length = 0;

    *fields = (struct unformatted_fields){.point = record_type_id(record)};
    for (size_t i = 0; i < min_u64(size, MAX_UNFORMATTED_BYTES); i++)
        length += (size_t)snprintf(fields->digits + length, 3, "%02x",
                                   record->payload[sizeof fields->common + i]);
    length += size <= MAX_UNFORMATTED_BYTES;
    fields->location = (uint32_t)(length << 16 | start);
    record->payload = (const uint8_t *)fields;
    record->size = (uint32_t)(start + length + 3) & ~3u;
}

/* Returns false if the current page must be handed out first. */
static bool add_event(struct kernel_streams *streams, struct cpu_stream *stream,
                      struct ring_cursor *cursor)
{
    struct record record = cursor->record;
    const struct kernel_point *stored = map_get(&streams->load->points, record_type_id(&record));
    struct unformatted_fields unformatted;
    struct common_fields common;
    bool is_crash = stored && stored->kind == KERNEL_POINT_CRASH;

    memcpy(&common, record.payload, sizeof common);
    /* Each trace has a copy of an oops or a panic, and one is enough. */
    if (is_crash && record.time == stream->crash_time && common.type == stream->crash_point)
        return true;
    if (!stored)
        wrap(&record, &unformatted);

    const struct format *format =
        common.preempt_count <= LEVEL_MAX && common.flags < KERNEL_CONTEXTS
            ? format_of(streams, cursor->trace, stored, &common)
            : NULL;

    if (!format || !record_satisfies(&record, format)) {
        streams->cursors.damaged_pages += !cursor->lost;
        cursor->lost++;
        return true;
    }
    if (cursor->lost && stream->builder.page)
        return false;
    /*
     * Times may go back, if one of a CPU's two rings was copied while a write to it was
     * interrupted.
     */
    stream->time = max_u64(stream->time, kernel_streams_time(streams, record.time));
    if (!stream->builder.page) {
        stream->builder = page_builder_start(&stream->page, stream->time);
        stream->lost = cursor->lost;
        cursor->lost = 0;
    }

    uint8_t *payload = page_builder_add(&stream->builder, stream->time, record.size);

    if (!payload)
        return false;
    if (is_crash) {
        stream->crash_time = record.time;
        stream->crash_point = common.type;
    }
    common = (struct common_fields){.type = format->id,
                                    .flags = kernel_context_flags(common.flags),
                                    .preempt_count = 0,
                                    .tid = common.tid};
    memcpy(payload, record.payload, record.size);
    memcpy(payload, &common, sizeof common);
    stream->held++;
    streams->unformatted += !stored;
    return true;
}

static bool give_out(struct cpu_stream *stream, size_t cpu, struct page *out)
{
    page_seal(&stream->page, stream->builder.length, stream->lost);
    *out = stream->page;
    out->trailer = (struct page_trailer){
        .sequence = ++stream->sequence,
        .first_event = stream->events + stream->lost,
        .owner.process = KERNEL_PROCESS,
        .version = PAGE_VERSION,
        .magic = PAGE_MAGIC,
    };
    snprintf(out->trailer.owner.name, sizeof out->trailer.owner.name, "cpu %u", (uint16_t)cpu);
    stream->events += stream->lost + stream->held;
    stream->held = 0;
    stream->builder.page = NULL;
    return true;
}

bool kernel_streams_read(struct kernel_streams *streams, size_t cpu, enum ring_reach reach,
                         bool is_last, struct page *out)
{
    struct cpu_stream *stream = streams->cpus[cpu];
    uint64_t offset = streams->load->label.clock_offset;
    struct ring_cursor *cursor;

    while (
        (cursor = ring_cursors_earliest(&streams->cursors, cpu)) &&
        (is_last || cursor->record.time - min_u64(cursor->record.time, offset) <= streams->until)) {
        if (!add_event(streams, stream, cursor))
            return give_out(stream, cpu, out);
        cursor->record.payload = NULL;
    }
    if (stream->builder.page)
        return (is_last || reach == RING_EVERYTHING) && give_out(stream, cpu, out);
    cursor = is_last ? ring_cursors_find_last_loss(&streams->cursors, cpu) : NULL;
    if (!cursor)
        return false;
    stream->time = max_u64(stream->time, kernel_streams_time(streams, cursor->record.time));
    stream->builder =
        page_builder_start_gap(&stream->page, stream->time, TYPE_GAP, 0, cursor->lost);
    stream->lost = cursor->lost;
    cursor->lost = 0;
    return give_out(stream, cpu, out);
}

void kernel_streams_free(struct kernel_streams *streams)
{
    for (size_t i = 0; i < streams->cpu_count; i++)
        free(streams->cpus[i]);
    free(streams->cpus);
    ring_cursors_free(&streams->cursors);
    map_free(&streams->formats, NULL);
}
