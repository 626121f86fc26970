// SPDX-License-Identifier: MIT
/*
 * The trace points that this process has met. They are kept by content in the library's own memory,
 * so they outlast the module that they came from, and one that is loaded again finds them.
 */
#pragma once

#include "inproc/recorder/channel.h"
#include "shared/events/point.h"

/* A binding is the format id of one point for one channel name and level. */
struct binding {
    uint64_t key; /* from binding_key() */
    const struct known_point *known;
    const struct binding *next_in_bucket;
    uint16_t id; /* 0 if the arena had none for it */
};

struct known_point {
    /* The first binding's key and id, for log.c's fast writers; 0 if none of them fits. */
    uint64_t fast_key;
    uint32_t fast_id;
    const struct binding *first_binding; /* the others are in a table */
    /* Only if all arguments are integers. Each has a bit (1 for 64 bits), below a leading 1. */
    uint32_t integers_size;
    uint64_t integer_widths;
    /* Only if all arguments are numbers, or strings without a precision: the size up to the spans.
     */
    uint32_t plain_size;
    struct point point; /* without channel and level */
    struct point_layout layout;
    struct known_point *end; /* the point for this span's end, once it has been needed */
    struct known_point *next_in_bucket;
    uint64_t hash;
};

/*
 * Finds or adds the point. NULL without memory or past a limit, since a program may generate any
 * number of formats and load any number of modules. The limit is lower for non-constant formats.
 */
struct known_point *points_find(const struct point *point, bool is_constant);

/* The point for the end of a span. NULL without memory. */
struct known_point *points_find_end(struct known_point *begin);

static inline uint64_t binding_key(const struct channel *channel, int level)
{
    return channel->key + (uint64_t)level;
}

const struct binding *point_later_binding(const struct known_point *known, uint64_t key);

/* NULL if the point has no binding for that channel and level. */
static ALWAYS_INLINE const struct binding *point_binding(const struct known_point *known,
                                                         const struct channel *channel, int level)
{
    /* Pairs with the release in add_binding(). */
    const struct binding *first = __atomic_load_n(&known->first_binding, __ATOMIC_ACQUIRE);
    uint64_t key = binding_key(channel, level);

    return UNLIKELY(first && first->key != key) ? point_later_binding(known, key) : first;
}

/* The point's id for that channel and level, registered if need be; 0 if it can have none. */
uint16_t point_id(struct known_point *known, struct channel *channel, int level);
