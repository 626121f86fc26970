// SPDX-License-Identifier: MIT
/* Puts files on one clock, that of the reference. It goes by evidence, and never guesses. */
#pragma once

#include "tool/convert/merge/appraisal.h"

/*
 * The first file, if it has events. Otherwise the next that has, and preferably one without an
 * offset, which the others would follow.
 */
const struct appraisal *reference_among(const struct appraisal *files, size_t count);

/*
 * Fills in each input's alignment, offset and uncertainty. If a time would be negative, all are
 * moved later. The error says which clocks cannot be related, and why.
 */
bool align_clocks(struct appraisal *files, size_t count, struct error *error);
