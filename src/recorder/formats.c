// SPDX-License-Identifier: MIT
#include "recorder/formats.h"

/* A slot of the arena's table holds the hash of a format, and this in its lowest bit. */
#define PUBLISHED 1ull

bool format_intern(struct arena *arena, const struct event_type *type, char *buffer, size_t size,
                   struct interned_format *format)
{
    size_t length = event_type_describe(type, 0, buffer, size);
    uint64_t hash = (hash_bytes(HASH_START, buffer, length) | 2) & ~PUBLISHED;

    for (uint32_t probe = 0; length && probe < arena->format_slots; probe++) {
        uint32_t slot = (uint32_t)(((hash >> 8) + probe) % arena->format_slots);
        uint64_t found = 0;

        /* The acquire pairs with the release in format_publish(). */
        if (__atomic_compare_exchange_n(&arena->formats[slot], &found, hash, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE) ||
            (found & ~PUBLISHED) == hash) {
            format->id = (uint16_t)(FIRST_INTERNED_TYPE + slot);
            format->published = found & PUBLISHED;
            format->text =
                (struct span){buffer, event_type_describe(type, format->id, buffer, size)};
            return format->text.size != 0;
        }
    }
    return false;
}

void format_publish(struct arena *arena, uint16_t id)
{
    /* Pairs with the acquire in format_intern(). */
    __atomic_fetch_or(&arena->formats[id - FIRST_INTERNED_TYPE], PUBLISHED, __ATOMIC_RELEASE);
}
