// SPDX-License-Identifier: MIT
/*
 * A map from a number to a pointer, for any thread. Looking up takes no lock, which is possible
 * because nothing is ever freed.
 */
#pragma once

#include "shared/base/basics.h"

struct table_slot {
    uint64_t key;
    void *value; /* NULL in an empty slot */
};

struct table_slots {
    size_t mask;
    struct table_slots *outgrown; /* a reader may still be in it */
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
 * Stores `value`, which is on the heap, unless another thread has stored one first; in that case,
 * and without memory, it frees it. Returns what the key now maps to, or NULL.
 */
void *table_add(struct table *table, uint64_t key, void *value);

/*
 * Gives the value of `old_key` another key, which has none. It needs the session lock. A look-up
 * that runs meanwhile may miss, or find another key's value, so the table's user must check both.
 */
void table_rekey(struct table *table, uint64_t old_key, uint64_t new_key);

/* What the key maps to, which is `size` zeroed bytes if it is new. NULL without memory. */
void *table_claim(struct table *table, uint64_t key, size_t size);

/* For a table that is a set: true for only one call with each key. */
bool table_is_first(struct table *table, uint64_t key);

/* The one lasting copy of a text. NULL without memory. */
const char *table_intern(const char *text);
