// SPDX-License-Identifier: MIT
/* Where the ranks of a job diverge, and which is the odd one. */
#pragma once

#include "tool/analysis/diff/ranks.h"

/* What one rank does where the ranks diverge. Ranks that do the same form a group. */
struct rank_branch {
    const struct sequence *sequence; /* NULL if it has no such thread */
    const struct rank_step *step;    /* NULL if its sequence has ended */
    size_t group;                    /* the index of the first rank that does the same */
    size_t group_size;
};

struct divergence {
    struct rank_branch *branches; /* on the heap, one for each rank; NULL if all agree */
    size_t index;                 /* of the step, from where the comparison began */
    const struct rank_step *last_common;
    const struct rank_branch *usual, *odd; /* from the largest group, and from the smallest */
    bool has_majority;                     /* no other group is as large as that of `usual` */
    size_t skipped, added;                 /* steps by `odd`, if it then goes on like `usual` */
    size_t could_skip, could_add;          /* both explanations, of which those have the likelier */
    bool is_of_calls;                      /* their calls of NCCL do not match */
    bool is_uncertain;
    bool is_unaligned; /* a rank lacks its start, and no launch is in all of them */
    uint64_t matched;  /* steps of each rank */
};

struct divergence divergence_find(const struct ranks *job);

/*
 * The step that a divergence is named after: of those that were skipped or added, the first call of
 * NCCL, or else the first. It must have branches.
 */
const struct rank_step *divergence_subject(const struct divergence *divergence);
