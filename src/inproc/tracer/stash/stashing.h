// SPDX-License-Identifier: MIT
/*
 * One launch's place in the stash (shared/arena/stash.h). At the launch's end it is kept for the
 * launcher if it has failed, is a sample (sampling.h), or is among the first to write a NaN or an
 * infinity of some kind. Otherwise it stays until another of the kernel's launches takes its place.
 */
#pragma once

#include "inproc/recorder/redirect.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/stash/sampling.h"
#include "inproc/tracer/values/alarm.h"

/* All zero is a launch that has no place. Regions are counted as in its footprint. */
struct stashing {
    struct stash_slot *slot;
    struct stash_entry *entry;
    struct stashed_kernel *kernel;
    uint64_t launch;
    size_t events_room;
    struct sampled_launch candidate;
    /* If reads go straight into the slot, the launch need not be held until they have ended. */
    bool may_run_ahead;
};

/* Whether the launcher wants buffers in the stash, and not as events. */
static inline bool stash_is_in_use(void)
{
    return session_scoreboard && session_scoreboard->stash_inode;
}

/* `geometry` is a hash of the launch's sizes, or 0. */
struct stashing stashing_begin(const struct footprint *footprint, uint64_t launch,
                               uint64_t geometry, bool may_wait);

/* The remaining functions, but for the last two, need a launch that has a place. */

/* Until redirect_end(), the thread's events go into the stash. */
void stashing_redirect(const struct stashing *stashing, struct redirect *redirect);

void stashing_note_result(const struct stashing *stashing, size_t region, enum moment when,
                          enum snapshot_result result);

/* Where the region's bytes belong; NULL if they are not wanted. */
uint8_t *stashing_target(const struct stashing *stashing, size_t region, enum moment when);

/* Call it once no read into the slot is pending. */
void stashing_end(const struct stashing *stashing, const struct alarm *alarm);
