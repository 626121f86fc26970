// SPDX-License-Identifier: MIT
#include "shared/events/commands.h"

const char *command_kind_name(enum flyrec_command_kind kind)
{
    static const char *const names[] = {"launch", "read",   "write",   "copy",  "fill", "map",
                                        "unmap",  "marker", "barrier", "batch", "other"};

    _Static_assert(COUNT_OF(names) == FLYREC_COMMAND_OTHER + 1, "a name for each kind");
    return names[kind];
}

enum flyrec_command_kind kind_of_command(enum command_kind kind)
{
    return kind == COMMAND_MARKER    ? FLYREC_COMMAND_MARKER
           : kind == COMMAND_BARRIER ? FLYREC_COMMAND_BARRIER
           : kind == COMMAND_BATCH   ? FLYREC_COMMAND_BATCH
                                     : FLYREC_COMMAND_OTHER;
}

enum flyrec_command_kind kind_of_transfer(enum direction direction)
{
    static const enum flyrec_command_kind kinds[DIRECTION_COUNT] = {
        [DIRECTION_WRITE] = FLYREC_COMMAND_WRITE, [DIRECTION_READ] = FLYREC_COMMAND_READ,
        [DIRECTION_COPY] = FLYREC_COMMAND_COPY,   [DIRECTION_FILL] = FLYREC_COMMAND_FILL,
        [DIRECTION_MAP] = FLYREC_COMMAND_MAP,     [DIRECTION_UNMAP] = FLYREC_COMMAND_UNMAP};

    return direction < DIRECTION_COUNT ? kinds[direction] : FLYREC_COMMAND_OTHER;
}

uint64_t work_items_of(struct span sizes)
{
    uint64_t items = sizes.size != 0;

    for (size_t at = 0; at + sizeof items <= sizes.size; at += sizeof items)
        items *= load_unsigned((const char *)sizes.data + at, sizeof items);
    return items;
}

uint64_t bytes_of_transfer(enum direction direction, uint64_t bytes)
{
    return direction == DIRECTION_UNMAP && !bytes ? FLYREC_ABSENT : bytes;
}

void performance_set_times(struct flyrec_performance *performance, uint64_t start,
                           const struct complete_event *end, uint64_t seen)
{
    uint64_t elapsed = seen - min_u64(start, seen);

    performance->latency_ns = elapsed - min_u64(end->age_ns, elapsed);
    if (end->timed) {
        performance->device_ns = end->device_ns;
        performance->queue_ns =
            performance->latency_ns - min_u64(end->device_ns, performance->latency_ns);
    }
}
