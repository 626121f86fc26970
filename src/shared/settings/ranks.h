// SPDX-License-Identifier: MIT
/* --rank: a list of N, N-M and N-, counted from 0. */
#pragma once

#include "shared/base/basics.h"

bool ranks_check(const char *list, struct error *error);

/* A NULL `list` selects every rank. `rank` is in decimal, or NULL outside a job, which means 0. */
bool ranks_have(const char *list, const char *rank);
