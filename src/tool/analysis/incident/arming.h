// SPDX-License-Identifier: MIT
/* Decides whether a trigger fires for a cause, or passes it over. */
#pragma once

#include "util/map.h"

/* After a firing its cause pauses; each time four times as long, from the first to the second. */
#define ARMING_FIRST_PAUSE_NS NS_PER_SECOND
#define ARMING_LONGEST_PAUSE_NS (600 * NS_PER_SECOND)
/* A trigger can fire for so many causes at once, and after that for one a second. */
#define ARMING_BURST 32

/* Of one trigger. All zero is armed for every cause. */
struct arming {
    struct map causes;
    uint64_t spent_until; /* each firing adds a second */
};

/* A cause that has not come for the longest pause starts again with the first. */
bool arming_fires(struct arming *arming, uint64_t cause, uint64_t time);

void arming_free(struct arming *arming);
