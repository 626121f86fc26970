// SPDX-License-Identifier: MIT
#include "tool/analysis/export/density.h"

#include "tool/output/json.h"

static void put(struct density *density, size_t index, int64_t amount, bool is_value)
{
    int64_t *bucket = &density->buckets[index];

    if (!density->is_used[index] || (is_value && amount > *bucket))
        *bucket = amount;
    else if (!is_value && __builtin_add_overflow(*bucket, amount, bucket))
        *bucket = INT64_MAX;
    density->is_used[index] = true;
}

static void widen(struct density *density, bool is_value)
{
    for (size_t i = 1; i < DENSITY_BUCKETS; i++) {
        if (density->is_used[i])
            put(density, i / 2, density->buckets[i], is_value);
        density->is_used[i] = false;
    }
    density->shift++;
}

void density_add(struct density *density, uint64_t from, const struct item *item)
{
    bool is_value = item->kind == ITEM_VALUE;
    uint64_t duration = item->duration_ns == ABSENT ? 0 : item->duration_ns;
    uint64_t first = max_u64(item->start_ns, from) - from;
    uint64_t last = max_u64(item->start_ns + duration, from) - from;

    while (last >> density->shift >= DENSITY_BUCKETS)
        widen(density, is_value);
    for (uint64_t i = first >> density->shift; i <= last >> density->shift; i++) {
        uint64_t start = i << density->shift, end = start + ((1ull << density->shift) - 1);
        uint64_t covered = min_u64(last, end) - max_u64(first, start) + 1;

        put(density, i, is_value ? item->value : (int64_t)covered, is_value);
    }
}

void density_add_json(struct text *out, const struct density *density)
{
    json_unsigned(out, "bucket_ns", 1ull << density->shift);
    json_open(out, "buckets", '[');
    for (size_t i = 0; i < DENSITY_BUCKETS; i++)
        if (density->is_used[i])
            json_signed(out, NULL, density->buckets[i]);
        else
            json_string(out, NULL, NULL);
    text_add_char(out, ']');
}
