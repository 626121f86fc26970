// SPDX-License-Identifier: MIT
/* Finds the name that a mistyped word was meant to be. */
#pragma once

#include "shared/base/basics.h"

/* The caller sets `word` and `length`. */
struct spelling {
    const char *word;
    size_t length;
    const char *nearest; /* NULL while no name has been near enough */
    size_t distance;
};

/* How many characters must be inserted, removed or replaced. Only the word's first 63 count. */
size_t spelling_distance(const char *word, size_t length, const char *name);

void spelling_consider(struct spelling *spelling, const char *name);
