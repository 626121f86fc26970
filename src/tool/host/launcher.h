// SPDX-License-Identifier: MIT
/* What a job's launcher has told this process, in its environment. */
#pragma once

#include "tracedat/metadata.h"

/* The rank of this process, or NULL. */
const char *launcher_rank(void);

/* Whether it has a rank, and there are others. */
bool launcher_has_others(void);

/* Adds the facts by which tool/analysis/membership.h knows the job; none without a rank. */
void launcher_add_metadata(struct metadata *metadata);
