// SPDX-License-Identifier: MIT
/* The order in which the arenas of ended programs are deleted. Nothing here allocates. */
#pragma once

#include "shared/arena/arena.h"

/* What is known of how an arena's processes ended, from the least reason to keep it to the most. */
enum ending {
    ENDING_CLEAN,      /* all exited */
    ENDING_WORKER,     /* only forked workers did not, and may just have called _exit */
    ENDING_TROUBLED,   /* one of those two, with ARENA_CRITICAL */
    ENDING_UNRECORDED, /* one of those two, but the collector did not finish its trace */
    ENDING_ABRUPT,     /* the program did not exit: it crashed, or called _exit or exec */
    ENDING_CRASH,      /* abrupt with ARENA_CRITICAL; a frozen channel; or ARENA_CRASHED */
};

struct dead_arena {
    uint64_t found_dead, created; /* real time */
    uint64_t bytes;               /* that its removal would free */
    enum ending ending;
    uint16_t identity[IDENTITY_KEYS];
    uint16_t alike[IDENTITY_KEYS]; /* for eviction_sort(): how many arenas share each key */
    bool is_harmless;              /* all exited, and no recording needs it */
    char name[32];
};

/*
 * Sorts so that the arena to delete first comes last. That one has the lowest `ending`; among
 * equals, it is the longest dead of the program with the most arenas. But a program keeps its only
 * arena, unless that is harmless, while another has many. Only a program's newest crash stays
 * ENDING_CRASH, since older ones would otherwise outlast a new crash that logged nothing.
 */
void eviction_sort(struct dead_arena *arenas, size_t count);
