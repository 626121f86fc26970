// SPDX-License-Identifier: MIT
/*
 * Tells the arenas of one program from those of another, so that they can share their folder
 * fairly. No single key will do: one interpreter runs many programs, and the workers of one program
 * may each have arguments of their own. Nothing here allocates, or is for two threads at once.
 */
#pragma once

#include "shared/arena/arena.h"

/* The hashes in a header's `identity`, the narrowest first. Each covers the executable. Stored. */
enum identity_key {
    IDENTITY_ARGUMENTS, /* all of them, without their digits */
    IDENTITY_OPERAND,   /* likewise the first that is no option, such as a script */
    IDENTITY_PARENT,    /* the process that started it */
    IDENTITY_EXECUTABLE,
};

_Static_assert(IDENTITY_EXECUTABLE + 1 == IDENTITY_KEYS, "a key for each kind");

/* For a launcher, of the program that it is about to run. */
void identity_of_command(struct arena_header *header, const char *path, char *const *argv);

/* For a process that has made its own arena. It sets ARENA_OF_WORKER too, if that applies. */
void identity_of_self(struct arena_header *header);
