// SPDX-License-Identifier: MIT
/* flyrec diff over the ranks of one job. */
#pragma once

#include "tool/options/command.h"

/* Whether both are traces that say which rank they are, and not the same. */
bool are_two_ranks(char *const paths[static 2]);

/* Returns the exit status. */
int compare_ranks(const struct request *request, struct error *error);
