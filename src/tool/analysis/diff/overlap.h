// SPDX-License-Identifier: MIT
/* Cuts two runs down to the launches that both could have recorded. */
#pragma once
#include "tool/analysis/diff/difference.h"

/*
 * A launch goes if the other run's selection leaves it out, or if that run has a later one of the
 * kernel but not this, or if it comes before all that a run without its beginning has in common
 * with it. Sets how many went from each.
 */
void runs_keep_overlap(struct run runs[static 2], size_t removed[static 2]);
