// SPDX-License-Identifier: MIT
/*
 * The host's side of the memory that device code writes its trace points to. The layout, and the
 * writer that devices use, are in <flyrec/device.h>. Nothing in that memory is trusted.
 */
#pragma once
#include "shared/base/basics.h"

#include <flyrec/device.h>

#define REGION_MAX_SHARDS 16
#define REGION_MIN_SLOTS 16
#define REGION_MAX_VALUES 6
#define REGION_DEFAULT_BYTES (25u << 20)
#define REGION_MAX_BYTES (1u << 30)

struct slot_record {
    uint32_t sequence; /* in its shard, from 1; the slot has the seal here */
    uint32_t format, info, line;
    uint32_t command, signature, launch;
    uint32_t item[3];
    uint64_t clock;
    uint64_t values[REGION_MAX_VALUES];
};

#define SLOT_BYTES (FLYREC_SLOT_WORDS * sizeof(uint32_t))
#define ANNEX_BYTES (FLYREC_ANNEX_WORDS * sizeof(uint32_t))
#define VALUES_IN_SLOT 2

_Static_assert(sizeof(struct slot_record) == SLOT_BYTES + ANNEX_BYTES, "slot layout");
_Static_assert(offsetof(struct slot_record, clock) == FLYREC_SLOT_CLOCK * 4, "slot layout");

static inline unsigned info_kind(uint32_t info)
{
    return info & 15;
}

static inline unsigned info_clock(uint32_t info)
{
    return info >> 4 & 3;
}

static inline unsigned info_type(uint32_t info, size_t value)
{
    return value < REGION_MAX_VALUES ? info >> (6 + 3 * value) & 7 : FLYREC_TYPE_NONE;
}

static inline size_t info_value_count(uint32_t info)
{
    size_t count = 0;

    while (info_type(info, count) != FLYREC_TYPE_NONE)
        count++;
    return count;
}

/* The sizes are private copies. */
struct device_region {
    uint32_t *words;
    uint32_t shards, slots;
};

/* The largest that fits, without memory yet. It has no shards if none does. */
struct device_region region_plan(uint64_t bytes, uint32_t most_shards);

bool region_is_sound(const struct device_region *region);
size_t region_bytes(const struct device_region *region);

/* Of the header and the counters, which come first. */
size_t region_head_bytes(const struct device_region *region);

/* Makes it empty, and gives freestanding code this scope. The slots must never have been used. */
void region_start(const struct device_region *region, const uint32_t scope[FLYREC_SCOPE_WORDS]);

/* One of FLYREC_SHARD_... */
uint32_t region_counter(const struct device_region *region, uint32_t shard, unsigned counter);

/* Where the record with this many before it in its shard lies, in words from the start. */
size_t region_slot_offset(const struct device_region *region, uint32_t shard, uint32_t before);
size_t region_annex_offset(const struct device_region *region, uint32_t shard, uint32_t before);

/* Copies that record, but only the values that it has. False unless all of it has arrived. */
bool region_read(const struct device_region *region, uint32_t shard, uint32_t before,
                 struct slot_record *record);

/* Lets writers reuse the slots of the first `count` records. It never moves back. */
void region_release(const struct device_region *region, uint32_t shard, uint32_t count);

/* Writes as a device does. If there is no room, it counts nothing and is false. */
bool region_put(const struct device_region *region, uint32_t shard,
                const struct slot_record *record);

void region_count_dropped(const struct device_region *region, uint32_t shard, uint32_t count);
