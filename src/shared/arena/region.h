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
    uint32_t sequence; /* in its shard, from 1; in a slot, the checksum is added (the seal) */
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

/* A region's address and shape. The sizes are private copies, which a device cannot damage. */
struct device_region {
    uint32_t *words;
    uint32_t shards, slots;
};

/* The largest shape that fits `bytes`, with `words` unset. `shards` is 0 if none fits. */
struct device_region region_plan(uint64_t bytes, uint32_t most_shards);

bool region_is_sound(const struct device_region *region);
size_t region_bytes(const struct device_region *region);

/* The size of the header and the counters, which come before the slots. */
size_t region_head_bytes(const struct device_region *region);

/* Writes the header, with the scope for freestanding code. The slots must never have been used. */
void region_start(const struct device_region *region, const uint32_t scope[FLYREC_SCOPE_WORDS]);

/* Reads a shard's counter, which is one of FLYREC_SHARD_... */
uint32_t region_counter(const struct device_region *region, uint32_t shard, unsigned counter);

/* The offset in words of a record's slot, and of its annex. `before` is its index in the shard. */
size_t region_slot_offset(const struct device_region *region, uint32_t shard, uint32_t before);
size_t region_annex_offset(const struct device_region *region, uint32_t shard, uint32_t before);

/* Copies a record, without its unused values. False unless the device has written all of it. */
bool region_read(const struct device_region *region, uint32_t shard, uint32_t before,
                 struct slot_record *record);

/* Lets writers reuse the slots of the first `count` records. It never moves back. */
void region_release(const struct device_region *region, uint32_t shard, uint32_t count);

/* Writes a record as a device does. Returns false, and counts no drop, if the shard is full. */
bool region_put(const struct device_region *region, uint32_t shard,
                const struct slot_record *record);

void region_count_dropped(const struct device_region *region, uint32_t shard, uint32_t count);
