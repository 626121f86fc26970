// SPDX-License-Identifier: MIT
/* Takes slots of the stash (shared/arena/stash.h), and gives them memory within its budget. */
#pragma once

#include "shared/arena/stash.h"

/*
 * Takes a slot of at least `bytes` for the launch, in the state STASH_FILLING, and sets `*entry` to
 * its start. NULL if there is no room. If `may_wait`, it waits a little for the launcher to make
 * some.
 */
struct stash_slot *stash_take_slot(uint64_t launch, uint64_t bytes, bool may_wait,
                                   struct stash_entry **entry);

/* For a caller that has a slot: whether a quarter of all slots are free. */
bool stash_has_slots_to_spare(void);
