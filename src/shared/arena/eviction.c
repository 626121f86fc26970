// SPDX-License-Identifier: MIT
#include "shared/arena/eviction.h"

#include "shared/arena/identity.h"

/* A program has a "crowd" with over CROWD_SIZE arenas, or several that are over a third of all. */
#define CROWD_SIZE 3
#define CROWD_DIVISOR 3

static bool died_before(const struct dead_arena *a, const struct dead_arena *b)
{
    return a->found_dead != b->found_dead ? a->found_dead < b->found_dead : a->created < b->created;
}

static bool goes_before(const struct dead_arena *a, const struct dead_arena *b)
{
    if (a->ending != b->ending)
        return a->ending < b->ending;
    for (size_t key = 0; key < IDENTITY_KEYS; key++)
        if (a->alike[key] != b->alike[key])
            return a->alike[key] > b->alike[key];
    return died_before(a, b);
}

static bool is_in_other_crowd(const struct dead_arena *arena, const struct dead_arena *loner,
                              size_t count)
{
    size_t most = max_u64(min_u64(CROWD_SIZE, count / CROWD_DIVISOR), 1);

    for (size_t key = 0; key < IDENTITY_KEYS; key++)
        if (arena->alike[key] > most && arena->identity[key] != loner->identity[key])
            return true;
    return false;
}

static struct dead_arena *first_to_go(struct dead_arena *arenas, size_t count)
{
    struct dead_arena *first = arenas, *crowded = NULL;

    for (struct dead_arena *arena = arenas; arena < arenas + count; arena++)
        if (goes_before(arena, first))
            first = arena;
    if (first->is_harmless || first->alike[IDENTITY_ARGUMENTS] > 1)
        return first;
    for (struct dead_arena *arena = arenas; arena < arenas + count; arena++)
        if (is_in_other_crowd(arena, first, count) && (!crowded || goes_before(arena, crowded)))
            crowded = arena;
    return crowded ? crowded : first;
}

static void count_in(struct dead_arena *arenas, size_t count, const struct dead_arena *one,
                     int change)
{
    for (struct dead_arena *arena = arenas; arena < arenas + count; arena++)
        for (size_t key = 0; key < IDENTITY_KEYS; key++)
            if (arena->identity[key] == one->identity[key])
                arena->alike[key] = (uint16_t)(arena->alike[key] + change);
}

static void demote_earlier_crashes(struct dead_arena *arenas, size_t count,
                                   const struct dead_arena *crash)
{
    for (struct dead_arena *arena = arenas; arena < arenas + count; arena++)
        if (arena->ending == ENDING_CRASH && died_before(arena, crash) &&
            arena->identity[IDENTITY_ARGUMENTS] == crash->identity[IDENTITY_ARGUMENTS])
            arena->ending = ENDING_ABRUPT;
}

void eviction_sort(struct dead_arena *arenas, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (arenas[i].ending == ENDING_CRASH)
            demote_earlier_crashes(arenas, count, &arenas[i]);
    for (size_t i = 0; i < count; i++)
        memset(arenas[i].alike, 0, sizeof arenas[i].alike);
    for (size_t i = 0; i < count; i++)
        count_in(arenas, count, &arenas[i], 1);
    while (count > 1) {
        struct dead_arena *first = first_to_go(arenas, count), going = *first;

        *first = arenas[--count];
        arenas[count] = going;
        count_in(arenas, count, &going, -1);
    }
}
