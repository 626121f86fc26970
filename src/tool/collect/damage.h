// SPDX-License-Identifier: MIT
/* What the program's stray writes have done to a launcher's arena. */
#pragma once

#include "shared/arena/arena.h"

/* Puts back the fields that never change, which later processes and a recovery depend on. */
void damage_mend_header(struct arena_header *header, const struct arena_header *sound);

/* Pages that their rings no longer account for; a damaged header is one. Writers may be at work. */
uint64_t damage_count_pages(const struct arena *arena);
