// SPDX-License-Identifier: MIT
/* What the comparison of two launches of one shape says, whatever came before them. */
#pragma once

#include "tool/analysis/diff/pair.h"
#include "tool/format/caveats.h"

/* Whether both runs built the kernel from source, and the source or the options differ. */
bool pair_differs_in_source(const struct launch_pair *pair);

/* Whether the code is known to differ. A source and a binary may be the same program. */
bool launches_differ_in_code(const struct run_launch *a, const struct run_launch *b);

/* Whether the kernel has results, and all of them were compared. */
bool pair_shows_all_results(const struct launch_pair *pair);

/* The result with the surest difference, of at least CONTENTS_INCOMPARABLE; or WHOLE_LAUNCH. */
size_t pair_surest_result(const struct launch_pair *pair);

/* An input that the kernel may read and that is not known to be equal; or WHOLE_LAUNCH. */
size_t pair_doubtful_input(const struct launch_pair *pair);

/* Whether a result differs that came of uninitialised memory, or else of data that was not seen. */
bool pair_may_hide_difference(const struct launch_pair *pair);

/* Adds what could not be compared. */
void pair_add_doubts(const struct launch_pair *pair, struct caveats *doubts);

/* Bytes and structs may hold floating-point numbers too. */
bool argument_may_hold_reals(const struct run_argument *argument);
bool launch_may_round(const struct run_launch *launch);

/* True also if there are no values to judge by. */
bool mismatch_may_be_rounding(const struct mismatch *mismatch);
