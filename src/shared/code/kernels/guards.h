// SPDX-License-Identifier: MIT
/* The conditions that the statement which is being parsed is under, and what they depend on. */
#pragma once

#include "shared/code/kernels/scan.h"

/*
 * A condition on a work-item's id, or one that counts a fixed number of rounds, has none of these:
 * it is taken to hold for some work-item.
 */
enum guard_doubt {
    GUARD_DATA = 1,    /* on what is in memory */
    GUARD_OPTION = 2,  /* on something else, such as an argument that turns a feature on */
    GUARD_OBSCURE = 4, /* a switch or a goto, which can skip a statement and run a later one */
    GUARD_COUNT = 8,   /* a loop that has as many rounds as an argument says */
};

/* What a number may have been computed from. */
enum value_origin {
    FROM_ID = 1,
    FROM_MEMORY = 2,
    FROM_ARGUMENT = 4,
};

/* The code that runs under one condition. */
struct guard {
    struct guard *outer; /* NULL for a function's body, where no guard is needed */
    unsigned doubts;     /* with those of the outer ones */
    uint64_t end;        /* the `clock` at its end */
};

/* Starts zeroed. */
struct guards {
    uint64_t clock; /* counts the uses of pointers, in the order of the source */
    struct guard *innermost;
    /* The doubts of earlier jumps: to the end of the function, and of the innermost loop. */
    unsigned returned, skipped;
};

/* Of the tokens from `start` up to `end`, by the names that are declared now. */
unsigned origins_of(struct lexemes tokens, size_t start, size_t end);
unsigned doubts_of_condition(struct lexemes tokens, size_t start, size_t end);
unsigned doubts_of_loop(struct lexemes tokens, size_t start, size_t end);

void guards_enter(struct source_scan *scan, struct guards *guards, unsigned doubts);

/* Ends the guards that were entered since `outer` was the innermost. */
void guards_leave(struct guards *guards, const struct guard *outer);

/* Why the current statement may not run. */
static inline unsigned guards_doubts(const struct guards *guards)
{
    return guards->returned | guards->skipped | (guards->innermost ? guards->innermost->doubts : 0);
}
