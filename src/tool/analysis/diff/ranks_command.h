// SPDX-License-Identifier: MIT
/* flyrec diff over the ranks of one job. */
#pragma once

#include "tool/cases/capture/comparison_options.h"

/* Whether both are traces that say which rank they are, and not the same. */
bool are_two_ranks(char *const paths[static 2]);

/* Returns the exit status. */
int compare_ranks(const struct comparison_options *options, struct error *error);
