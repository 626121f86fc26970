// SPDX-License-Identifier: MIT
/* Limits how often a trigger fires: for each cause, and for all causes together. */
#pragma once

#include "util/map.h"

/* A cause that has fired is ignored for a pause, which grows fourfold each time up to a limit. */
#define RATE_LIMIT_FIRST_PAUSE_NS NS_PER_SECOND
#define RATE_LIMIT_LONGEST_PAUSE_NS (600 * NS_PER_SECOND)
/* A trigger can fire for so many causes at once, and after that for one a second. */
#define RATE_LIMIT_BURST 32

/* The limit of one trigger. All zero allows every cause. */
struct rate_limit {
    struct map causes;
    uint64_t spent_until; /* each cause that fires adds a second */
};

/* Whether the cause may fire now. If it has not come for the longest pause, it starts afresh. */
bool rate_limit_allows(struct rate_limit *limit, uint64_t cause, uint64_t time);

void rate_limit_free(struct rate_limit *limit);
