// SPDX-License-Identifier: MIT
/* The streams of device buffers. */
#include "tool/collect/drain_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWNER_CHECK_NS NS_PER_SECOND

static bool read_device_buffer(struct drain_stream *stream, enum ring_reach reach, struct page *out)
{
    struct drain *drain = stream->drain;
    uint64_t events = drain->device_buffers.events;
    uint64_t time = !drain->end_time ? clock_ns(TRACE_CLOCK)
                    : drain->end_time == UINT64_MAX
                        ? max_u64(drain->latest, drain->arena->header->created)
                        : drain->end_time;

    (void)reach;
    if (!stream->device_buffer ||
        !device_stream_read(stream->device_buffer, max_u64(time, stream->reader.position.time),
                            drain->end_time != 0, out))
        return false;
    stream->reader.position.time = out->timestamp;
    drain->events += drain->device_buffers.events - events;
    drain->lost += page_lost(out);
    drain->device_lost += page_lost(out);
    return true;
}

static bool take_request(struct drain_stream *stream)
{
    return stream->device_buffer && device_stream_is_busy(stream->device_buffer);
}

static void release(struct drain_stream *stream)
{
    if (stream->device_buffer)
        device_stream_release(stream->device_buffer);
}

static const struct drain_source device_source = {.read = read_device_buffer,
                                                  .take_request = take_request,
                                                  .release = release,
                                                  .skip = drain_skip_records};

struct drain_stream *drain_stream_of_device_buffer(struct drain *drain, uint32_t ring)
{
    struct drain_stream *stream = map_get(&drain->device_streams, ring);

    if (!drain->device_streams.count) {
        format_registry_add_builtin(&drain->registry, &device_record_schema, TYPE_DEVICE_RECORD);
        format_registry_add_builtin(&drain->registry, &device_end_schema, TYPE_DEVICE_END);
        format_registry_add_builtin(&drain->registry, &device_gap_schema, TYPE_DEVICE_GAP);
    }
    if (!stream)
        map_set(&drain->device_streams, ring,
                stream = drain_add_stream(drain, ring, &device_source));
    return stream;
}

/*
 * A process may have died after reserving a device buffer's space, but before writing its header.
 */
static void find_device_buffers(struct drain *drain)
{
    const struct arena *arena = drain->device_buffers.arena;
    uint64_t made = arena ? device_buffers_made(arena) : 0;
    int fd = arena && made != drain->device_buffers_found
                 ? open(arena->path, O_CLOEXEC | (arena->is_shared ? O_RDWR : O_RDONLY))
                 : -1;
    struct stat status;

    if (fd < 0)
        return;
    drain->device_buffers_found = made;

    uint64_t end =
        fstat(fd, &status) == 0 ? min_u64(device_buffers_end(arena), (uint64_t)status.st_size) : 0;

    for (uint64_t at = device_buffers_start(arena); at < end;) {
        uint32_t ring = FIRST_DEVICE_BUFFER_RING + (uint32_t)(at / DEVICE_BUFFER_GRANULE);
        const struct drain_stream *known = map_get(&drain->device_streams, ring);
        struct device_stream *device_buffer =
            known && known->device_buffer
                ? known->device_buffer
                : device_stream_open(&drain->device_buffers, fd, at, ring);

        if (device_buffer)
            drain_stream_of_device_buffer(drain, ring)->device_buffer = device_buffer;
        at += device_buffer ? device_stream_bytes(device_buffer) : DEVICE_BUFFER_GRANULE;
    }
    close(fd);
}

static void check_owners(struct drain *drain)
{
    uint64_t now = drain->device_streams.count ? clock_ns(TRACE_CLOCK) : 0;

    if (now - drain->owners_checked < OWNER_CHECK_NS)
        return;
    drain->owners_checked = now;
    map_for_each (slot, &drain->device_streams)
        if (((struct drain_stream *)slot->value)->device_buffer)
            device_stream_check_owner(((struct drain_stream *)slot->value)->device_buffer);
}

void drain_refresh_device_buffers(struct drain *drain)
{
    find_device_buffers(drain);
    check_owners(drain);
}

static bool any_device_buffer(const struct drain *drain, bool (*test)(const struct device_stream *))
{
    map_for_each (slot, &drain->device_streams) {
        const struct drain_stream *stream = slot->value;

        if (stream->device_buffer && test(stream->device_buffer))
            return true;
    }
    return false;
}

bool drain_has_open_launch(const struct drain *drain)
{
    return any_device_buffer(drain, device_stream_has_open_launch);
}

bool drain_has_busy_device_buffer(const struct drain *drain)
{
    return any_device_buffer(drain, device_stream_is_busy);
}
