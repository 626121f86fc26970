// SPDX-License-Identifier: MIT
#include "tool/collect/device_stream.h"

#include "shared/arena/liveness.h"
#include "tool/collect/page_builder.h"
#include "util/alloc.h"

#include <stdlib.h>

#define OFFSET_LIFETIME_NS NS_PER_SECOND

enum stage {
    STAGE_IDLE,
    STAGE_RECORDS,
    STAGE_ENDS,
    STAGE_DONE, /* no more sweeps */
};

struct device_stream {
    struct device_buffer_context *context;
    struct device_buffer device_buffer;
    struct device_buffer_header header; /* a private copy, whose `taken` is what has been read */
    struct page_trailer trailer;
    uint64_t time;
    bool is_orphan;
    /* The current sweep: */
    enum stage stage;
    bool is_last, is_blocked;
    uint32_t shard, heads[REGION_MAX_SHARDS], ends_head;
    uint64_t lost, newest_command;
    uint64_t host_ticks, host_ns;
    double ns_per_host_tick;
    /*
     * Converts the device's clock to the trace's. It is the smallest offset that a record has
     * implied.
     */
    int64_t offset_ns;
    uint64_t offset_time;
};

struct device_stream *device_stream_open(struct device_buffer_context *context, int fd,
                                         uint64_t offset, uint32_t ring)
{
    struct device_buffer device_buffer;

    if (!device_buffer_open(&device_buffer, fd, offset,
                            context->arena->is_shared ? ARENA_SHARED : ARENA_PRIVATE))
        return NULL;

    struct device_stream *stream = xzalloc(sizeof *stream);

    *stream = (struct device_stream){
        .context = context, .device_buffer = device_buffer, .header = *device_buffer.header};
    stream->trailer = (struct page_trailer){.arena = context->arena->id,
                                            .ring = ring,
                                            .owner = stream->header.writer,
                                            .version = PAGE_VERSION,
                                            .magic = PAGE_MAGIC};
    return stream;
}

uint64_t device_stream_bytes(const struct device_stream *stream)
{
    return stream->device_buffer.bytes;
}

/* Returns the position to read up to. Slots that the host has already freed are counted as lost. */
static uint32_t catch_up(const struct device_region *region, uint32_t shard, uint32_t *done,
                         uint64_t *lost)
{
    uint32_t freed = region_counter(region, shard, FLYREC_SHARD_TAIL) - *done;

    if ((int32_t)freed > 0) {
        *done += freed;
        *lost += freed;
    }
    return *done + (uint32_t)min_u64(region_counter(region, shard, FLYREC_SHARD_HEAD) - *done,
                                     region->slots);
}

static void read_host_clock(struct device_stream *stream)
{
#ifdef __x86_64__
    unsigned processor;

    stream->host_ticks = __builtin_ia32_rdtscp(&processor);
#endif
    stream->host_ns = clock_ns(TRACE_CLOCK);
    stream->ns_per_host_tick = (double)(stream->host_ns - stream->header.host_ns) /
                               (double)max_u64(stream->host_ticks - stream->header.host_ticks, 1);
}

/* The ends are read first, because a launch's records are all written before its end. */
static void begin_sweep(struct device_stream *stream, bool is_last)
{
    const struct device_region *records = &stream->device_buffer.records;
    struct region_progress *taken = &stream->header.taken;

    stream->header.busy = __atomic_load_n(&stream->device_buffer.header->busy, __ATOMIC_RELAXED);
    stream->ends_head =
        catch_up(&stream->device_buffer.ends, 0, &stream->header.ends_taken, &(uint64_t){0});
    for (uint32_t shard = 0; shard < records->shards; shard++) {
        uint32_t dropped = region_counter(records, shard, FLYREC_SHARD_DROPPED);

        stream->heads[shard] = catch_up(records, shard, &taken->records[shard], &stream->lost);
        stream->lost += dropped - taken->dropped[shard];
        taken->dropped[shard] = dropped;
    }
    /* Relaxed: the acquire loads of the heads in region_counter() order it. */
    stream->newest_command = __atomic_load_n(
        &stream->context->arena->header->counters[COUNTER_COMMAND], __ATOMIC_RELAXED);
    read_host_clock(stream);
    /* A format is stored before its launch, so all that these records need is there now. */
    stream->context->refresh(stream->context->owner);
    stream->stage = STAGE_RECORDS;
    stream->shard = 0;
    stream->is_last = is_last;
    stream->is_blocked = false;
}

/* Rebuilds the 64-bit command id from the low 32 bits that a record has. */
static uint64_t command_of(const struct device_stream *stream, const struct slot_record *record)
{
    uint32_t age = (uint32_t)stream->newest_command - record->command;

    return record->command && age < stream->newest_command ? stream->newest_command - age
                                                           : record->command;
}

static void convert_clock(struct device_stream *stream, const struct slot_record *record,
                          struct device_origin *origin)
{
    uint64_t hz = max_u64(stream->header.clock_hz, 1);

    if (info_clock(record->info) == FLYREC_CLOCK_HOST) {
        double age =
            (double)(int64_t)(stream->host_ticks - record->clock) * stream->ns_per_host_tick;

        origin->clock_ns = stream->host_ns - (age > 0 && age < 0x1p62 ? (uint64_t)age : 0);
        return;
    }
    origin->clock_ns =
        max_u64((uint64_t)((unsigned __int128)record->clock * NS_PER_SECOND / hz), 1);

    int64_t most = (int64_t)(stream->time - origin->clock_ns);

    if (most < stream->offset_ns || stream->time - stream->offset_time > OFFSET_LIFETIME_NS) {
        stream->offset_ns = most;
        stream->offset_time = stream->time;
    }
    origin->offset_ns = stream->offset_ns;
}

static uint8_t *add_event(struct device_stream *stream, struct page_builder *builder, uint16_t type,
                          size_t size)
{
    struct common_fields common = {.type = type, .tid = stream->trailer.owner.tid};
    uint8_t *payload = page_builder_add(builder, stream->time, (uint32_t)size);

    if (payload) {
        memcpy(payload, &common, sizeof common);
        stream->trailer.first_event++;
        stream->context->events++;
    }
    return payload;
}

static bool add_unformatted(struct device_stream *stream, struct page_builder *builder,
                            const struct device_origin *origin, const struct slot_record *record)
{
    const size_t fixed = offsetof(struct device_record_event, end_of_fixed);
    const size_t start = sizeof(struct common_fields) + fixed + sizeof(uint32_t);
    size_t bytes = info_value_count(record->info) * sizeof *record->values;
    uint8_t *payload = add_event(stream, builder, TYPE_DEVICE_RECORD, start + bytes);
    struct device_record_event event = {.format = record->format, .info = record->info};

    if (!payload)
        return false;
    memcpy(&event, origin, sizeof *origin);
    payload = mempcpy(payload + sizeof(struct common_fields), &event, fixed);
    payload = mempcpy(payload, &(uint32_t){(uint32_t)(bytes << 16 | start)}, sizeof(uint32_t));
    memcpy(payload, record->values, bytes);
    return true;
}

static bool add_record(struct device_stream *stream, struct page_builder *builder,
                       const struct slot_record *record)
{
    const struct format *format = device_formats_suiting(&stream->context->formats, record);
    struct device_origin origin = {.command = command_of(stream, record),
                                   .signature = record->signature,
                                   .launch = record->launch,
                                   .line = record->line,
                                   .item = {record->item[0], record->item[1], record->item[2]}};

    if (info_clock(record->info))
        convert_clock(stream, record, &origin);
    if (!format)
        return add_unformatted(stream, builder, &origin, record);

    uint8_t *payload = add_event(stream, builder, format->id, format->min_size);

    if (payload)
        device_payload_fill(payload, format, &origin, record);
    return payload != NULL;
}

/* Returns whether all have been added. */
static bool add_records(struct device_stream *stream, struct page_builder *builder)
{
    const struct device_region *region = &stream->device_buffer.records;
    struct slot_record record;

    for (; stream->shard < region->shards; stream->shard++) {
        for (uint32_t *done = &stream->header.taken.records[stream->shard];
             *done != stream->heads[stream->shard]; ++*done) {
            bool is_whole = region_read(region, stream->shard, *done, &record);

            if (is_whole && !add_record(stream, builder, &record))
                return false;
            stream->context->points += is_whole;
            stream->lost += !is_whole && stream->is_last;
            if (!is_whole && !stream->is_last) {
                stream->is_blocked = true;
                break;
            }
        }
    }
    return true;
}

static void add_ends(struct device_stream *stream, struct page_builder *builder)
{
    const size_t fixed = offsetof(struct device_end_event, end_of_fixed);
    struct slot_record record;

    for (uint32_t *done = &stream->header.ends_taken;
         !stream->is_blocked && *done != stream->ends_head; ++*done) {
        if (!region_read(&stream->device_buffer.ends, 0, *done, &record))
            return;

        uint8_t *payload =
            add_event(stream, builder, TYPE_DEVICE_END, sizeof(struct common_fields) + fixed);

        if (!payload)
            return;
        memcpy(payload + sizeof(struct common_fields),
               &(struct device_end_event){.command = command_of(stream, &record),
                                          .signature = record.signature,
                                          .launch = record.launch,
                                          .awaited = record.format == END_IS_AWAITED},
               fixed);
    }
}

/* False if the sweep has nothing more. A loss can be noted only at the start of a page. */
static bool fill_page(struct device_stream *stream, struct page *out)
{
    struct page_builder builder = page_builder_start(out, stream->time);
    uint64_t lost = 0;

    stream->trailer.sequence++;
    out->trailer = stream->trailer;
    if (stream->stage == STAGE_RECORDS && add_records(stream, &builder))
        stream->stage = STAGE_ENDS;
    if (stream->stage == STAGE_ENDS && stream->lost && !builder.length) {
        lost = stream->lost;
        builder = page_builder_start_gap(out, stream->time, TYPE_DEVICE_GAP,
                                         stream->trailer.owner.tid, lost);
        out->trailer.first_event += lost;
        stream->trailer.first_event += lost + 1;
        stream->context->events++;
        stream->lost = 0;
    }
    if (stream->stage == STAGE_ENDS && !stream->lost)
        add_ends(stream, &builder);
    page_seal(out, builder.length, lost);
    stream->trailer.sequence -= !builder.length;
    return builder.length != 0;
}

bool device_stream_read(struct device_stream *stream, uint64_t time, bool is_last, struct page *out)
{
    stream->time = max_u64(stream->time, time);
    is_last |= stream->is_orphan;
    while (stream->stage != STAGE_DONE) {
        if (stream->stage == STAGE_IDLE)
            begin_sweep(stream, is_last);
        if (fill_page(stream, out))
            return true;
        stream->stage = stream->is_last ? STAGE_DONE : STAGE_IDLE;
        if (!is_last)
            break;
    }
    return false;
}

void device_stream_release(struct device_stream *stream)
{
    struct device_buffer *device_buffer = &stream->device_buffer;

    if (!device_buffer->header || !stream->context->arena->is_shared)
        return;
    device_buffer->header->taken = stream->header.taken;
    device_buffer->header->ends_taken = stream->header.ends_taken;
    for (uint32_t shard = 0; shard < device_buffer->records.shards; shard++)
        region_release(&device_buffer->records, shard, stream->header.taken.records[shard]);
    region_release(&device_buffer->ends, 0, stream->header.ends_taken);
    if (stream->is_orphan && stream->stage == STAGE_DONE) {
        device_buffer_discard(device_buffer);
        device_buffer_close(device_buffer);
    }
}

bool device_stream_is_busy(const struct device_stream *stream)
{
    const struct device_buffer *device_buffer = &stream->device_buffer;

    /* The acquire pairs with the release in device_buffer_end(), which follows the putting of an
     * end. */
    return stream->stage != STAGE_DONE &&
           (stream->stage != STAGE_IDLE ||
            __atomic_load_n(&device_buffer->header->busy, __ATOMIC_ACQUIRE) ||
            region_counter(&device_buffer->ends, 0, FLYREC_SHARD_HEAD) !=
                stream->header.ends_taken);
}

bool device_stream_has_open_launch(const struct device_stream *stream)
{
    return stream->header.busy != 0;
}

void device_stream_check_owner(struct device_stream *stream)
{
    if (stream->stage != STAGE_DONE)
        stream->is_orphan |= !arena_owner_lives(stream->header.owner, arena_owner_self());
}

void device_stream_close(struct device_stream *stream)
{
    if (stream)
        device_buffer_close(&stream->device_buffer);
    free(stream);
}
