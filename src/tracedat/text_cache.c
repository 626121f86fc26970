// SPDX-License-Identifier: MIT
#include "tracedat/text_cache.h"

#include "util/alloc.h"

#include <stdlib.h>

#define SLOTS 2048
#define MAX_ENTRY_BYTES 2048

struct cached_text {
    size_t record_size;
    struct text bytes; /* the record, and then its text */
};

static struct cached_text *slot_of(const struct text_cache *cache, struct span record)
{
    uint64_t hash = 0;

    for (size_t at = 0; at + 4 <= record.size; at += 4)
        hash = hash * 31 + load_unsigned((const char *)record.data + at, 4);
    return &cache->slots[hash_slot(hash, SLOTS - 1)];
}

bool text_cache_write(const struct text_cache *cache, struct text *out, struct span record)
{
    const struct cached_text *slot = cache->slots ? slot_of(cache, record) : NULL;

    if (!slot || !slot->bytes.data || slot->record_size != record.size ||
        memcmp(slot->bytes.data, record.data, record.size) != 0)
        return false;
    text_add_bytes(out, slot->bytes.data + record.size, slot->bytes.length - record.size);
    return true;
}

void text_cache_keep(struct text_cache *cache, struct span record, struct span text)
{
    if (record.size + text.size > MAX_ENTRY_BYTES)
        return;
    if (!cache->slots)
        cache->slots = xzalloc(SLOTS * sizeof *cache->slots);

    struct cached_text *slot = slot_of(cache, record);

    slot->record_size = record.size;
    slot->bytes.length = 0;
    text_add_bytes(&slot->bytes, record.data, record.size);
    text_add_bytes(&slot->bytes, text.data, text.size);
}

void text_cache_free(struct text_cache *cache)
{
    for (size_t i = 0; cache->slots && i < SLOTS; i++)
        text_free(&cache->slots[i].bytes);
    free(cache->slots);
}
