// SPDX-License-Identifier: MIT
/* Puts files on one clock, that of the reference. It goes by evidence, and never guesses. */
#pragma once

#include "combine/appraisal.h"

/* The first that has events; failing that, the first. */
const struct appraisal *reference_among(const struct appraisal *files, size_t count);

/*
 * Fills in each input's alignment, offset and uncertainty. If a time would be negative, all are
 * moved later. The error says which clocks cannot be related, and why.
 */
bool align_clocks(struct appraisal *files, size_t count, struct error *error);
