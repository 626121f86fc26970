// SPDX-License-Identifier: MIT
/*
 * Finds where the ranks of one job first diverge. A step is a launch, or the start of a range.
 *
 * Ranks work on different data, so only the names of steps are compared. Each thread has its own
 * sequence of steps. Main threads are compared with each other, and other threads with those that
 * have the same first step.
 */
#pragma once

#include "tool/cases/capture/comparison_options.h"
#include "util/string_map.h"

struct rank_step {
    const char *name; /* interned in `names` of the job, so pointers can be compared */
    uint64_t number;  /* of a launch; 0 for a range */
    uint64_t time;
};

struct sequence {
    struct rank_step *steps;
    size_t count;
    size_t start; /* where the comparison begins */
    uint64_t key; /* equal in the sequences that are compared with each other */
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
    struct string_map names;
};

/* Whether both paths are traces of one job, with different ranks. */
bool are_two_ranks(char *const paths[static 2]);

/* Reads the ranks and compares them. Both of these return the exit status. */
int compare_ranks(const struct comparison_options *options, struct error *error);
int ranks_show_divergence(const struct invocation *invocation, const struct ranks *job,
                          struct error *error);
