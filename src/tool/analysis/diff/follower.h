// SPDX-License-Identifier: MIT
/* Follows differences through memory, to the effects that they have. difference.c feeds it. */
#pragma once

#include "tool/analysis/diff/difference.h"
#include "tool/analysis/diff/readings.h"
#include "tool/analysis/diff/stains.h"

struct follower {
    struct difference_search *search;
    struct string_map groups;
    struct text key; /* scratch */
    struct stains stains;
    struct map writers;    /* by memory: the site of the transfer that wrote it last */
    struct stains dropped; /* of memory that was released since the last launch */
    struct stains kept;    /* of inputs that differ, though no launch's results do */
    struct readings readings;
    struct pairing last_compared;
    size_t next_transfer;             /* of the second run */
    struct difference_group unproven; /* the first faint stain that may have had an effect */
    uint64_t sequence, host_reads;
    bool sees_all_uses;
    bool rounding_escaped; /* the host may have read results that differ by rounding */
    bool has_answer;

    /* The current launches: */
    struct pairing pairing;
    struct launch_pair pair;
    struct suspect *suspects; /* one for each argument */
    size_t capacity;
};

/* Notes that the stain's origin had that effect. */
void follower_settle(struct follower *follower, const struct stain *stain,
                     enum difference_effect effect, uint32_t reached);

/* Follows the second run's transfers that came before its launch number `index`. */
void follower_pass_transfers(struct follower *follower, uint64_t index);
