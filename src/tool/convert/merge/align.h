// SPDX-License-Identifier: MIT
/* Finds the offsets that put all inputs on one clock. Without evidence, it fails. */
#pragma once

#include "tool/convert/merge/source.h"

/*
 * The input whose clock the merged file gets: the first, if it has events. Otherwise the first that
 * has events, preferably one without --offset, since that offset would move the others too.
 */
const struct merge_source *reference_among(const struct merge_source *files, size_t count);

/*
 * Fills in each input's alignment, offset and uncertainty. If a time would be negative, all are
 * moved later. The error says which clocks cannot be related, and why.
 */
bool align_clocks(struct merge_source *files, size_t count, struct error *error);
