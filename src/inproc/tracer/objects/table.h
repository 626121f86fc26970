// SPDX-License-Identifier: MIT
/* A thread-safe map from numbers to pointers. Nothing is ever freed, so look-ups take no lock. */
#pragma once

#include "shared/base/basics.h"

struct table_slot {
    uint64_t key;
    void *value; /* NULL in an empty slot */
};

struct table_slots {
    size_t mask;
    struct table_slots *outgrown; /* the smaller array, kept since a reader may still be in it */
    struct table_slot slot[];
};

/* All zero is an empty table. */
struct table {
    struct table_slots *slots;
    size_t used;
};

static ALWAYS_INLINE void *table_find(const struct table *table, uint64_t key)
{
    /* The acquires pair with the releases in table.c. */
    const struct table_slots *slots = __atomic_load_n(&table->slots, __ATOMIC_ACQUIRE);

    if (!slots)
        return NULL;
    for (size_t i = hash_slot(key, slots->mask);; i = (i + 1) & slots->mask) {
        void *value = __atomic_load_n(&slots->slot[i].value, __ATOMIC_ACQUIRE);

        if (!value || __atomic_load_n(&slots->slot[i].key, __ATOMIC_ACQUIRE) == key)
            return value;
    }
}

/*
 * Takes over `value`, which is on the heap. Frees it if the key already has a value, or if the
 * table cannot grow. Returns what the key now maps to, or NULL.
 */
void *table_add(struct table *table, uint64_t key, void *value);

/*
 * Moves the value of `old_key` to `new_key`, which must be unused. Needs the session lock. A
 * concurrent look-up may miss, or find another key's value, so readers must detect that and retry.
 */
void table_rekey(struct table *table, uint64_t old_key, uint64_t new_key);

/* What the key maps to, which is `size` zeroed bytes if it is new. NULL without memory. */
void *table_claim(struct table *table, uint64_t key, size_t size);

/* Uses the table as a set: returns true only for the first call with each key. */
bool table_is_first(struct table *table, uint64_t key);

/* Returns a permanent copy of the text, the same for equal texts. NULL without memory. */
const char *table_intern(const char *text);
