// SPDX-License-Identifier: MIT
#include "inproc/recorder/device_buffers.h"

#include "inproc/recorder/clock.h"
#include "inproc/recorder/collector_wait.h"
#include "inproc/recorder/formats.h"
#include "inproc/recorder/process.h"
#include "shared/arena/futex.h"

#include <stdlib.h>
#include <sys/prctl.h>

#define WAIT_US 200

struct device_buffer *device_buffers_open(uint64_t bytes, uint64_t clock_hz, struct error *error)
{
    struct device_buffer *buffer = malloc(sizeof *buffer);
    struct device_buffer_header header = {.clock_hz = clock_hz ? clock_hz : NS_PER_SECOND};
    struct suspended suspended;

    process_lock(&suspended);
    process_start(STARTED_BY_CHANNEL, 0);
    process_unlock(&suspended);
    header.owner = process_self();
    header.writer =
        (struct page_owner){.process = process_number(), .pid = getpid(), .tid = gettid()};
    prctl(PR_GET_NAME, header.writer.name);
    header.host_ticks = read_counter(true);
    header.host_ns = clock_ns(TRACE_CLOCK);
    if (buffer ? device_buffer_create(buffer, &process_arena, bytes, header, error)
               : fail(error, "there is no memory for them"))
        return buffer;
    free(buffer);
    return NULL;
}

void device_buffers_define(void *unused, const struct point *point)
{
    struct suspended suspended;

    (void)unused;
    process_lock(&suspended);
    if (process_start(STARTED_BY_CHANNEL, 0))
        formats_register_point(point);
    process_unlock(&suspended);
}

/* A device cannot overwrite, so under that policy the host frees the older half of each shard. */
static void make_room(const struct device_region *region)
{
    if (arena_on_full(&process_arena) != ON_FULL_OVERWRITE)
        return;
    for (uint32_t shard = 0; shard < region->shards; shard++)
        region_release(region, shard,
                       region_counter(region, shard, FLYREC_SHARD_HEAD) - region->slots / 2);
}

void device_buffer_begin(struct device_buffer *buffer)
{
    make_room(&buffer->records);
    /* Relaxed: the doorbell publishes it. */
    if (__atomic_fetch_add(&buffer->header->busy, 1, __ATOMIC_RELAXED) == 0)
        futex_signal(&process_arena.header->doorbell);
}

void device_buffer_end(struct device_buffer *buffer)
{
    /* Pairs with the acquire in device_stream_is_busy(). */
    __atomic_fetch_sub(&buffer->header->busy, 1, __ATOMIC_RELEASE);
}

static bool put_or_wait(const struct device_region *region, uint32_t shard,
                        const struct slot_record *record)
{
    struct collector_wait wait = {0};

    while (!region_put(region, shard, record)) {
        if (!collector_wait_goes_on(&wait, &process_arena)) {
            make_room(region);
            return region_put(region, shard, record);
        }
        futex_signal(&process_arena.header->doorbell);
        usleep(WAIT_US);
    }
    return true;
}

void device_buffer_end_launch(struct device_buffer *buffer,
                              const uint32_t scope[static FLYREC_SCOPE_WORDS], bool is_awaited)
{
    struct slot_record end = {.format = is_awaited ? END_IS_AWAITED : 0,
                              .command = scope[FLYREC_SCOPE_COMMAND],
                              .signature = scope[FLYREC_SCOPE_SIGNATURE],
                              .launch = scope[FLYREC_SCOPE_LAUNCH]};

    put_or_wait(&buffer->ends, 0, &end);
    device_buffer_end(buffer);
}

static bool forward_shard(const struct device_region *to, const struct device_region *from,
                          uint32_t shard, struct region_progress *progress, enum forwarding how)
{
    uint32_t *done = &progress->records[shard], start = *done, target = shard & (to->shards - 1);
    uint32_t dropped = region_counter(from, shard, FLYREC_SHARD_DROPPED);
    uint32_t count =
        (uint32_t)min_u64(region_counter(from, shard, FLYREC_SHARD_HEAD) - start, from->slots);
    uint32_t lost = dropped - progress->dropped[shard];
    struct slot_record record;

    for (; *done - start < count; ++*done) {
        bool is_whole = region_read(from, shard, *done, &record);

        if (!is_whole && how != FORWARD_AND_CLOSE)
            break;
        if (how == FORWARD_WHAT_FITS && !region_put(to, target, &record))
            break;
        if (how == FORWARD_ALL || how == FORWARD_AND_CLOSE)
            lost += !is_whole || !put_or_wait(to, target, &record);
    }
    region_release(from, shard, *done);
    progress->dropped[shard] = dropped;
    if (lost && how != FORWARD_NOTHING)
        region_count_dropped(to, target, lost);
    return *done != start;
}

bool device_buffer_forward(struct device_buffer *buffer, const struct device_region *from,
                           struct region_progress *progress, enum forwarding how)
{
    bool moved = false;

    make_room(&buffer->records);
    for (uint32_t shard = 0; shard < from->shards; shard++)
        moved |= forward_shard(&buffer->records, from, shard, progress, how);
    return moved;
}
