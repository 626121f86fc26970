// SPDX-License-Identifier: MIT
#include "shared/arena/region.h"

#define SLOTS_BEFORE_SHARDS 256

static uint32_t *counters_of(const struct device_region *region, uint32_t shard)
{
    return region->words + FLYREC_HEADER_WORDS + (size_t)shard * FLYREC_SHARD_WORDS;
}

size_t region_head_bytes(const struct device_region *region)
{
    return (FLYREC_HEADER_WORDS + (size_t)region->shards * FLYREC_SHARD_WORDS) * sizeof(uint32_t);
}

size_t region_bytes(const struct device_region *region)
{
    return region_head_bytes(region) +
           (size_t)region->shards * region->slots * sizeof(struct slot_record);
}

struct device_region region_plan(uint64_t bytes, uint32_t most_shards)
{
    struct device_region fitting = {0}, next = {NULL, 1, REGION_MIN_SLOTS};

    while (region_bytes(&next) <= min_u64(bytes, REGION_MAX_BYTES)) {
        fitting = next;
        if (next.slots >= SLOTS_BEFORE_SHARDS && next.shards < most_shards)
            next.shards *= 2;
        else
            next.slots *= 2;
    }
    return fitting;
}

bool region_is_sound(const struct device_region *region)
{
    return __builtin_popcount(region->shards) == 1 && region->shards <= REGION_MAX_SHARDS &&
           __builtin_popcount(region->slots) == 1 && region_bytes(region) <= REGION_MAX_BYTES;
}

void region_start(const struct device_region *region, const uint32_t scope[FLYREC_SCOPE_WORDS])
{
    uint32_t *own = region->words + FLYREC_HEADER_SCOPE;

    memset(region->words, 0, region_head_bytes(region));
    region->words[FLYREC_HEADER_MAGIC] = FLYREC_REGION_MAGIC;
    region->words[FLYREC_HEADER_VERSION] = FLYREC_REGION_VERSION;
    for (size_t i = FLYREC_SCOPE_FIRST; scope && i < FLYREC_SCOPE_SHARDS; i++)
        own[i] = scope[i];
    own[FLYREC_SCOPE_SHARDS] = region->shards;
    own[FLYREC_SCOPE_SLOTS] = region->slots;
    /* Stored last, since a device may be running already: flyrec_wants_() reads it first. */
    __atomic_store_n(&own[FLYREC_SCOPE_KINDS], scope ? scope[FLYREC_SCOPE_KINDS] : 0,
                     __ATOMIC_RELEASE);
}

uint32_t region_counter(const struct device_region *region, uint32_t shard, unsigned counter)
{
    /* Pairs with the releases in region_release() and region_put(). */
    return __atomic_load_n(counters_of(region, shard) + counter, __ATOMIC_ACQUIRE);
}

size_t region_slot_offset(const struct device_region *region, uint32_t shard, uint32_t before)
{
    return region_head_bytes(region) / sizeof(uint32_t) +
           ((size_t)shard * region->slots + (before & (region->slots - 1))) * FLYREC_SLOT_WORDS;
}

size_t region_annex_offset(const struct device_region *region, uint32_t shard, uint32_t before)
{
    return region_slot_offset(region, region->shards, 0) +
           ((size_t)shard * region->slots + (before & (region->slots - 1))) * FLYREC_ANNEX_WORDS;
}

static bool has_annex(const struct slot_record *record)
{
    return record->info >> (6 + 3 * VALUES_IN_SLOT) != 0;
}

static uint32_t weigh_wide(uint64_t value, uint32_t word)
{
    return (uint32_t)value * FLYREC_WEIGHT(word) +
           (uint32_t)(value >> 32) * FLYREC_WEIGHT(word + 1);
}

/* The record's checksum. A slot's seal is this sum plus the sequence number. */
static uint32_t weigh(const struct slot_record *record)
{
    uint32_t sum = info_clock(record->info) ? weigh_wide(record->clock, FLYREC_SLOT_CLOCK) : 0;

#pragma GCC unroll 9
    for (uint32_t word = FLYREC_SLOT_FORMAT; word < FLYREC_SLOT_CLOCK; word++)
        sum += (uint32_t)load_unsigned((const char *)record + 4 * word, 4) * FLYREC_WEIGHT(word);
    for (uint32_t i = 0; i < REGION_MAX_VALUES && record->info >> (6 + 3 * i); i++)
        if (info_type(record->info, i))
            sum += weigh_wide(record->values[i], FLYREC_SLOT_VALUES + 2 * i);
    return sum;
}

bool region_read(const struct device_region *region, uint32_t shard, uint32_t before,
                 struct slot_record *record)
{
    const uint32_t *slot = region->words + region_slot_offset(region, shard, before);

    __builtin_prefetch(slot + 32 * FLYREC_SLOT_WORDS);
    memcpy(record, slot, SLOT_BYTES);
    /* Without this barrier the compiler could verify the slot, and then read it again. */
    __asm__ volatile("" : : "r"(record) : "memory");
    if (has_annex(record)) {
        memcpy(record->values + VALUES_IN_SLOT,
               region->words + region_annex_offset(region, shard, before), ANNEX_BYTES);
        __asm__ volatile("" : : "r"(record) : "memory");
    }
    record->sequence -= weigh(record);
    return record->sequence == before + 1 && record->info >> 24 == 0 &&
           info_kind(record->info) < FLYREC_KINDS;
}

void region_release(const struct device_region *region, uint32_t shard, uint32_t count)
{
    uint32_t *tail = counters_of(region, shard) + FLYREC_SHARD_TAIL;
    uint32_t seen = region_counter(region, shard, FLYREC_SHARD_TAIL);

    /* Pairs with the acquire in region_counter(), and with a device's load of the tail. */
    while (
        (int32_t)(count - seen) > 0 &&
        !__atomic_compare_exchange_n(tail, &seen, count, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

bool region_put(const struct device_region *region, uint32_t shard,
                const struct slot_record *record)
{
    uint32_t *counters = counters_of(region, shard);
    uint32_t tail = region_counter(region, shard, FLYREC_SHARD_TAIL);
    struct slot_record sealed = *record;

    if ((int32_t)(region_counter(region, shard, FLYREC_SHARD_HEAD) - tail) >=
        (int32_t)region->slots)
        return false;
    /* Relaxed: the reader relies on the seal alone. */
    if ((int32_t)(__atomic_fetch_add(&counters[FLYREC_SHARD_RESERVED], 1, __ATOMIC_RELAXED) -
                  tail) >= (int32_t)region->slots) {
        __atomic_fetch_sub(&counters[FLYREC_SHARD_RESERVED], 1, __ATOMIC_RELAXED);
        return false;
    }

    /* Pairs with the acquire in region_counter(): what was put earlier is seen with this. */
    uint32_t before = __atomic_fetch_add(&counters[FLYREC_SHARD_HEAD], 1, __ATOMIC_RELEASE);

    sealed.sequence = before + 1 + weigh(record);
    if (has_annex(record))
        memcpy(region->words + region_annex_offset(region, shard, before),
               record->values + VALUES_IN_SLOT, ANNEX_BYTES);
    memcpy(region->words + region_slot_offset(region, shard, before), &sealed, SLOT_BYTES);
    return true;
}

void region_count_dropped(const struct device_region *region, uint32_t shard, uint32_t count)
{
    /* Relaxed: only the number matters. */
    __atomic_fetch_add(counters_of(region, shard) + FLYREC_SHARD_DROPPED, count, __ATOMIC_RELAXED);
}
