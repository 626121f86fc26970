// SPDX-License-Identifier: MIT
/* Detects and repairs stray writes of the traced program into an arena that flyrec created. */
#pragma once

#include "shared/arena/arena.h"

/* Puts back the fields that never change, which later processes and a recovery depend on. */
void damage_mend_header(struct arena_header *header, const struct arena_header *sound);

/*
 * Counts pages that no longer fit their rings, plus 1 for a damaged header. Writers may be running.
 */
uint64_t damage_count_pages(const struct arena *arena);
