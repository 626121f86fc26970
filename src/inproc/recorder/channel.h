// SPDX-License-Identifier: MIT
/*
 * The channels of this process. A channel is never freed, so a stale handle reaches no foreign
 * memory. A closed one may lose its lane to a later channel; and once there are MAX_CHANNELS, the
 * one that has been closed for longest takes the next new name.
 */
#pragma once

#include "flyrec/flyrec.h"
#include "inproc/recorder/rings.h"
#include "shared/arena/channel.h"

struct channel {
    flyrec_channel handle; /* first; all handles with this name lead here */
    uint64_t key;          /* from its name; never 0, and with room for a level in the low bits */
    uint32_t index;        /* of its writers in each thread's table; it goes with the lane */
    bool has_rings;
    bool has_explicit_sizes;
    bool takes_ids; /* for its trace points; otherwise their events carry their formats */
    struct ring_group group;
    uint32_t users;
    uint32_t events_without_id;
    uint64_t closed_at; /* counts the closes of this process */
    struct channel_level at_fork;
    struct arena_channel unlisted; /* its name and sizes; and its state, if the arena has no slot */
};

/* The handle's channel, opened and attached to the arena if need be; NULL if it cannot record. */
struct channel *channel_attach(flyrec_channel *handle);

/* The same, once flyrec_enabled() has been true. */
static inline struct channel *channel_of(const flyrec_channel *handle)
{
    /* Pairs with the release in attach_static(). */
    return (struct channel *)__atomic_load_n(&handle->shared_, __ATOMIC_ACQUIRE);
}

/* Before a fork, and after it in the child, which keeps the levels but gets lanes of its own. */
void channels_note_levels(void);
void channels_detach(void);

/* At a clean exit. Needs the process lock. */
void channels_leave(void);
