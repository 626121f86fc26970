// SPDX-License-Identifier: MIT
/* In which order dead arenas make way. Nothing here allocates. */
#pragma once

#include "shared/arena/arena.h"

/* What is known of how an arena's processes ended, from the least reason to keep it to the most. */
enum ending {
    ENDING_CLEAN,      /* all exited */
    ENDING_WORKER,     /* only forked workers did not, and may just have called _exit */
    ENDING_TROUBLED,   /* either, with ARENA_CRITICAL */
    ENDING_UNRECORDED, /* either, but their collector did not finish its trace */
    ENDING_ABRUPT,     /* the program did not exit: it crashed, or called _exit or exec */
    ENDING_CRASH,      /* the same with ARENA_CRITICAL; or a frozen channel, or ARENA_CRASHED */
};

struct dead_arena {
    uint64_t found_dead, created; /* real time */
    uint64_t bytes;               /* that its removal would free */
    enum ending ending;
    uint16_t identity[IDENTITY_KEYS];
    uint16_t alike[IDENTITY_KEYS]; /* for eviction_sort(): the arenas that share each key */
    bool is_harmless;              /* all exited, and no recording needs it */
    char name[32];
};

/*
 * Puts the arena that is most worth keeping first. The least worth keeping has the lowest ending;
 * among equals it is of the program with the most arenas, and has been dead for longest. But before
 * a program loses its only arena, unless that is harmless, one that has a crowd gives way. Of a
 * program's crashes all but the last become ENDING_ABRUPT, or they would outlast a new, silent one.
 */
void eviction_sort(struct dead_arena *arenas, size_t count);
