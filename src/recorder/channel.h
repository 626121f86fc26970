// SPDX-License-Identifier: MIT
/* The channels of this process. A channel is never freed, so a stale handle does no harm. */
#pragma once

#include "flyrec/flyrec.h"
#include "recorder/rings.h"

struct channel {
    flyrec_channel handle; /* first; all handles with this name lead here */
    struct lane lane;      /* its `channel` is NULL until it is attached */
    uint32_t index;        /* among this process's */
    uint32_t users;
    uint32_t limit_at_fork;
    bool has_own_sizes;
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

/* Before a fork, and after it in the child, which keeps the levels but gets channels of its own. */
void channels_note_levels(void);
void channels_detach(void);

/* At a clean exit. Needs the process lock. */
void channels_leave(void);
