// SPDX-License-Identifier: MIT
/*
 * The trace points that this process has met. They are kept by content in the library's own memory,
 * so they outlast the module that they came from, and one that is loaded again finds them.
 */
#pragma once

#include "recorder/channel.h"
#include "schema/point.h"

/* The id that a point has in one channel at one level. */
struct binding {
    uintptr_t key; /* from binding_key() */
    struct binding *next;
    uint16_t id; /* 0 if the arena had none for it */
};

/* All that it takes to write a point that has at most two integers, in its first binding. */
struct shortcut {
    uintptr_t key; /* the binding's; 0 for other points */
    size_t writer; /* its offset among a thread's */
    size_t second; /* the offset of that argument in the payload */
    uint32_t size; /* of the payload */
    uint32_t id;
};

struct known_point {
    struct shortcut shortcut; /* set before the first binding is published */
    struct binding *bindings;
    /* If it takes only integers: its payload's size, and a bit for each with 64 bits, then a 1. */
    uint32_t plain_size;
    uint64_t plain_widths;
    struct point point; /* without channel and level */
    struct point_layout layout;
    struct known_point *end; /* of a span, once it has been needed */
    struct known_point *next_in_bucket;
    uint64_t hash;
};

/*
 * NULL without memory; and for a format that is not a constant, past a limit, since a program may
 * make up any number of those.
 */
struct known_point *points_find(const struct point *point, bool is_constant);

/* NULL without memory. */
struct known_point *points_find_end(struct known_point *begin);

static inline uintptr_t binding_key(const struct channel *channel, int level)
{
    return (uintptr_t)channel + (uintptr_t)level;
}

/* NULL if the point has not been used there. */
static ALWAYS_INLINE const struct binding *point_binding(const struct known_point *known,
                                                         const struct channel *channel, int level)
{
    /* Pairs with the release in point_id(). */
    const struct binding *binding = __atomic_load_n(&known->bindings, __ATOMIC_ACQUIRE);

    while (LIKELY(binding) && UNLIKELY(binding->key != binding_key(channel, level)))
        binding = binding->next;
    return binding;
}

/* Registers it if need be. 0 if it has no id. */
uint16_t point_id(struct known_point *known, const struct channel *channel, int level);
