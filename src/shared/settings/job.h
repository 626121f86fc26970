// SPDX-License-Identifier: MIT
/* This process's place in a job, from the variables that torchrun, MPI or Slurm set. */
#pragma once

#include "shared/base/basics.h"

/* The names of one launcher's variables. */
struct job_launcher {
    const char *rank, *size;
    const char *id;   /* variables that name the job, and are the same on all of its hosts */
    const char *port; /* also the same on all hosts, but likely to be reused by the next job */
};

struct job_place {
    const struct job_launcher *launcher; /* NULL if there is none; the rest is then zero */
    const char *rank_text;
    uint64_t rank, size; /* `size` is 0 if the launcher does not give it */
};

/* In the job of the innermost launcher; or, if `inner` is not NULL, of the next one around that. */
struct job_place job_place_find(const struct job_launcher *inner);

/* Whether that is one of several ranks. A lone rank, such as a batch script, is treated as none. */
static inline bool rank_has_others(uint64_t rank, uint64_t size)
{
    return rank > 0 || size > 1;
}
