// SPDX-License-Identifier: MIT
/* The flags of an arena's header. Relaxed: they guard no data. */
#pragma once

#include "shared/arena/arena.h"

static inline bool arena_has_flag(const struct arena_header *header, enum arena_flag flag)
{
    return __atomic_load_n(&header->flags, __ATOMIC_RELAXED) & flag;
}

/* These two return whether the flag was set before. */
static inline bool arena_set_flag(struct arena_header *header, enum arena_flag flag)
{
    return __atomic_fetch_or(&header->flags, flag, __ATOMIC_RELAXED) & flag;
}

static inline bool arena_clear_flag(struct arena_header *header, enum arena_flag flag)
{
    return __atomic_fetch_and(&header->flags, ~(uint32_t)flag, __ATOMIC_RELAXED) & flag;
}
