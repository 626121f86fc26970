// SPDX-License-Identifier: MIT
/*
 * Identifies the program that made an arena, so that eviction is fair between programs. One key is
 * not enough: an interpreter runs many programs, and the workers of one program may each have
 * different arguments. Nothing here allocates, and nothing is thread-safe.
 */
#pragma once

#include "shared/arena/arena.h"

/* The hashes in a header's `identity`, the narrowest first. Each covers the executable. Stored. */
enum identity_key {
    IDENTITY_ARGUMENTS, /* all arguments, without their digits */
    IDENTITY_OPERAND,   /* the first argument that is not an option, such as a script */
    IDENTITY_PARENT,    /* the process that started it */
    IDENTITY_EXECUTABLE,
};

_Static_assert(IDENTITY_EXECUTABLE + 1 == IDENTITY_KEYS, "a key for each kind");

/* For a launcher: stores the identity of the program that it is about to run. */
void identity_of_command(struct arena_header *header, const char *path, char *const *argv);

/* For a process that has made its own arena. It sets ARENA_OF_WORKER too, if that applies. */
void identity_of_self(struct arena_header *header);
