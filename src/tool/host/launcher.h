// SPDX-License-Identifier: MIT
/* Reads the rank and the job from the variables that torchrun, MPI or Slurm set. */
#pragma once

#include "tracedat/metadata.h"

/* The rank of this process, or NULL. */
const char *launcher_rank(void);

/* Whether this process is one of several ranks. */
bool launcher_has_others(void);

/* Adds the metadata that identifies the job; nothing without a rank. */
void launcher_add_metadata(struct metadata *metadata);
