// SPDX-License-Identifier: MIT
/*
 * Finds where the ranks of one job first diverge. A step is a launch, or the start of a range.
 *
 * Ranks work on different data, so only the names of steps are compared. Each thread has its own
 * sequence of steps. Main threads are compared with each other, and other threads with those that
 * have the same first step. NCCL's calls are compared first, by their own rules (collectives.h).
 */
#pragma once

#include "tool/cases/capture/comparison_options.h"
#include "util/string_map.h"

#define NO_RANK (-1)

enum collective_kind {
    COLLECTIVE_OF_ALL,
    COLLECTIVE_SEND,
    COLLECTIVE_RECEIVE
};

/* A call of NCCL that other ranks must match. Its strings are interned in `names` of the job. */
struct collective {
    enum collective_kind kind;
    const char *function;
    const char *op;  /* or NULL */
    uint64_t comm;   /* the communicator's id, which is the same in all its ranks */
    uint64_t number; /* from 1, among those of its communicator, kind and peer */
    uint64_t bytes;
    int64_t root, peer; /* ranks in the communicator, or NO_RANK */
    uint32_t process, site_id;
    const char *site;   /* or NULL */
    const char *frames; /* of the site, as JSON */
    bool is_compared;
};

/* A process's rank in a communicator. */
struct membership {
    uint64_t comm;
    int64_t place; /* or ALL_RANKS */
    uint32_t process;
};

struct rank_step {
    const char *name; /* interned in `names` of the job, so pointers can be compared */
    uint64_t number;  /* of a launch; 0 for a range */
    uint64_t time;
    struct collective *collective; /* or NULL; the job owns it */
    bool is_in_library;            /* it is a range of NCCL's, or lies inside one */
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
    struct membership *memberships;
    size_t membership_count;
};

/* All zero is empty. */
struct ranks {
    struct rank **ranks;
    size_t count;
    struct string_map names;
    struct collective **collectives;
    size_t collective_count;
};

/* A copy that the job owns, the same for equal texts. */
const char *ranks_intern(struct ranks *job, const char *text);

/* Whether both paths are traces of one job, with different ranks. */
bool are_two_ranks(char *const paths[static 2]);

/* Reads the ranks and compares them. Both of these return the exit status. */
int compare_ranks(const struct comparison_options *options, struct error *error);
int ranks_show_divergence(const struct invocation *invocation, const struct ranks *job,
                          struct error *error);
