// SPDX-License-Identifier: MIT
/* --rank: a list of N, N-M and N-, counted from 0. */
#pragma once

#include "shared/base/basics.h"

bool ranks_check(const char *list, struct error *error);

/* `list` is NULL for all. `rank` is decimal; NULL, outside a job, counts as 0. */
bool ranks_have(const char *list, const char *rank);
