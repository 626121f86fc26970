// SPDX-License-Identifier: MIT
/*
 * The ranks of one job, as sequences of launches and ranges, and where those first part.
 *
 * Ranks have different data and different shares of it, so only names are compared. Each thread
 * has a sequence of its own. Threads are matched by being the main one, or by their first steps.
 */
#pragma once

#include "util/map.h"

#define RANKS_LOOKAHEAD 64 /* steps that a rank is seen to have skipped, or added */
#define RANKS_RESUMED 8    /* that must then agree again, unless the sequences end */

struct step {
    const char *name; /* the job's: the same name is the same pointer */
    uint64_t number;  /* of a launch; 0 for a range */
    uint64_t time;
};

struct sequence {
    struct step *steps;
    size_t count;
    size_t start; /* where the comparison begins */
    uint64_t key; /* the same as that of its matches in other ranks */
    bool is_main;
};

struct rank {
    char *label;
    const char *path;
    int64_t number; /* -1 if it is not known */
    bool lacks_start, is_incomplete;
    struct sequence **sequences;
    size_t sequence_count;
};

/* All zero is empty. */
struct ranks {
    struct rank **ranks;
    size_t count;
    struct map names;
};

struct rank *ranks_add(struct ranks *job);

/* What one rank does where they part. */
struct turn {
    const struct rank *rank;
    const struct sequence *sequence; /* NULL if it has no such thread */
    const struct step *step;         /* NULL if its sequence has ended */
    size_t party;                    /* the index of the first rank that does the same */
    size_t party_size;
};

struct divergence {
    struct turn *turns; /* on the heap, one for each rank; NULL if they never part */
    size_t index;       /* of the step, from where the comparison began */
    const struct step *last_common;
    const struct turn *usual, *odd; /* one of the largest party, and one of the smallest */
    bool has_majority;              /* no other party is as large */
    size_t skipped, added;          /* steps by `odd`, if it then goes on like `usual` */
    bool is_uncertain;
    bool is_unaligned; /* a rank lacks its start, and no launch is in all of them */
    uint64_t matched;  /* steps of each rank */
};

struct divergence ranks_find_divergence(struct ranks *job);

void ranks_free(struct ranks *job);
