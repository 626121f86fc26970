// SPDX-License-Identifier: MIT
/*
 * The channels of this process. A channel is never freed, so a stale handle is harmless. A closed
 * channel may lose its rings to a later one. Once there are MAX_CHANNELS, the one that has been
 * closed for longest is reused for the next new name.
 */
#pragma once

#include "flyrec/flyrec.h"
#include "inproc/recorder/rings.h"
#include "shared/arena/channel.h"

struct channel {
    flyrec_channel handle; /* must be first; every handle with this name points here */
    uint64_t key;          /* a hash of the name; never 0, with the low bits free for a level */
    uint32_t index;        /* into each thread's table of writers; it moves with the rings */
    bool has_rings;
    bool has_explicit_sizes;
    bool takes_ids; /* its trace points get format ids; if not, events carry their formats */
    struct ring_group group;
    uint32_t users;
    uint32_t events_without_id;
    uint64_t closed_at; /* the process's count of closes when this one was closed */
    struct channel_level at_fork;
    struct arena_channel unlisted; /* its name and sizes; also its state if it has no slot */
};

/* The handle's channel, opened and attached to the arena if need be; NULL if it cannot record. */
struct channel *channel_attach(flyrec_channel *handle);

/* The handle's channel, for use once flyrec_enabled() has returned true. */
static inline struct channel *channel_of(const flyrec_channel *handle)
{
    /* Pairs with the release in attach_static(). */
    return (struct channel *)__atomic_load_n(&handle->shared_, __ATOMIC_ACQUIRE);
}

/* Call the first before a fork, and the second in the child, which keeps levels but not rings. */
void channels_note_levels(void);
void channels_detach(void);

/* At a clean exit. Needs the process lock. */
void channels_leave(void);
