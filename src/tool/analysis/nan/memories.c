// SPDX-License-Identifier: MIT
#include "tool/analysis/nan/memories.h"

#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

struct tracked_memory *memories_find(const struct memories *memories, const struct event *event,
                                     int64_t number)
{
    return number < 0 ? NULL : map_get(&memories->by_key, object_key(event, number));
}

struct tracked_memory *memories_get(struct memories *memories, const struct event *event,
                                    int64_t number)
{
    struct tracked_memory *memory = map_get(&memories->by_key, object_key(event, number));

    if (!memory)
        map_set(&memories->by_key, object_key(event, number), memory = xzalloc(sizeof *memory));
    return memory;
}

static void free_memory(struct tracked_memory *memory)
{
    memory_give_up_untyped(memory);
    free(memory->taints);
    free(memory->idle);
    free(memory);
}

void memories_release(struct memories *memories, const struct event *event, int64_t number)
{
    struct tracked_memory *memory = memories_find(memories, event, number);

    if (!memory)
        return;
    map_set(&memories->by_key, object_key(event, number), NULL);
    free_memory(memory);
}

void memories_release_all(struct memories *memories)
{
    map_for_each (slot, &memories->by_key)
        free_memory(slot->value);
    map_free(&memories->by_key, NULL);
    memories->by_key = (struct map){0};
}

void memory_add_taint(struct tracked_memory *memory, const struct taint *taint)
{
    for (size_t i = 0; i < memory->taint_count; i++) {
        struct taint *old = &memory->taints[i];

        if (old->origin == taint->origin &&
            sighting_severity(&old->source) == sighting_severity(&taint->source) &&
            (old->base == taint->base || memory->taint_count >= TAINTS_MAX / 2)) {
            old->base = min_u64(old->base, taint->base);
            old->range = (struct extent){min_u64(old->range.start, taint->range.start),
                                         max_u64(old->range.end, taint->range.end)};
            return;
        }
    }
    if (memory->taint_count == TAINTS_MAX) {
        memory->has_unseen_writer = true;
        return;
    }
    memory->taints = xrealloc(memory->taints, (memory->taint_count + 1) * sizeof *taint);
    memory->taints[memory->taint_count++] = *taint;
}

void memory_remove_taint(struct tracked_memory *memory, size_t index)
{
    memmove(&memory->taints[index], &memory->taints[index + 1],
            (--memory->taint_count - index) * sizeof *memory->taints);
}

void memory_add_untyped(struct tracked_memory *memory, struct untyped_use use)
{
    for (size_t i = 0; i < memory->untyped_count; i++) {
        struct untyped_use *old = &memory->untyped[i];

        if (old->caveat == use.caveat && old->offset == use.offset) {
            old->launches += use.launches;
            return;
        }
    }
    if (memory->untyped_count == UNTYPED_MAX)
        memory_give_up_untyped(memory);
    memory->untyped = xrealloc(memory->untyped, (memory->untyped_count + 1) * sizeof use);
    memory->untyped[memory->untyped_count++] = use;
}

void memory_resolve_untyped(struct tracked_memory *memory, uint64_t offset)
{
    size_t kept = 0;

    for (size_t i = 0; i < memory->untyped_count; i++)
        if (memory->untyped[i].offset != offset)
            memory->untyped[kept++] = memory->untyped[i];
    memory->untyped_count = kept;
}

void memory_give_up_untyped(struct tracked_memory *memory)
{
    for (size_t i = 0; i < memory->untyped_count; i++)
        caveat_count(memory->untyped[i].caveat, memory->untyped[i].first_launch,
                     memory->untyped[i].launches);
    free(memory->untyped);
    memory->untyped = NULL;
    memory->untyped_count = 0;
}
