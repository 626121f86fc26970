// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/table.h"

#include "inproc/tracer/session.h"

#include <stdlib.h>

#define FIRST_CAPACITY 256

static void set(struct table_slot *slot, uint64_t key, void *value)
{
    /* Both pair with the acquires in table_find(). */
    __atomic_store_n(&slot->key, key, __ATOMIC_RELEASE);
    __atomic_store_n(&slot->value, value, __ATOMIC_RELEASE);
}

static void put(struct table_slots *slots, uint64_t key, void *value)
{
    size_t i = hash_slot(key, slots->mask);

    while (slots->slot[i].value)
        i = (i + 1) & slots->mask;
    set(&slots->slot[i], key, value);
}

static bool make_room(struct table *table)
{
    struct table_slots *old = table->slots;

    if (old && table->used < (old->mask + 1) / 2)
        return true;

    size_t capacity = old ? 2 * (old->mask + 1) : FIRST_CAPACITY;
    struct table_slots *slots = calloc(1, sizeof *slots + capacity * sizeof slots->slot[0]);

    if (!slots)
        return false;
    slots->mask = capacity - 1;
    slots->outgrown = old;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->slot[i].value)
            put(slots, old->slot[i].key, old->slot[i].value);
    /* Pairs with the acquire in table_find(). */
    __atomic_store_n(&table->slots, slots, __ATOMIC_RELEASE);
    return true;
}

void *table_add(struct table *table, uint64_t key, void *value)
{
    session_lock();

    void *stored = table_find(table, key);
    bool is_added = !stored && value && make_room(table);

    if (is_added) {
        put(table->slots, key, value);
        table->used++;
        stored = value;
    }
    session_unlock();
    if (!is_added)
        free(value);
    return stored;
}

void table_rekey(struct table *table, uint64_t old_key, uint64_t new_key)
{
    struct table_slots *slots = table->slots;
    size_t mask = slots->mask, hole = hash_slot(old_key, mask);

    while (slots->slot[hole].key != old_key)
        hole = (hole + 1) & mask;

    void *value = slots->slot[hole].value;

    /* Backward-shift deletion: later entries move into the hole, unless they hash past it. */
    for (size_t i = (hole + 1) & mask; slots->slot[i].value; i = (i + 1) & mask) {
        if (((i - hash_slot(slots->slot[i].key, mask)) & mask) < ((i - hole) & mask))
            continue;
        set(&slots->slot[hole], slots->slot[i].key, slots->slot[i].value);
        hole = i;
    }
    set(&slots->slot[hole], 0, NULL);
    put(slots, new_key, value);
}

void *table_claim(struct table *table, uint64_t key, size_t size)
{
    void *value = table_find(table, key);

    return value ? value : table_add(table, key, calloc(1, size));
}

bool table_is_first(struct table *table, uint64_t key)
{
    bool *seen = table_claim(table, key, sizeof *seen);

    /* Relaxed: it guards no data. */
    return seen && !__atomic_exchange_n(seen, true, __ATOMIC_RELAXED);
}

const char *table_intern(const char *text)
{
    static struct table texts;

    return table_add(&texts, hash_string(HASH_START, text), strdup(text));
}
