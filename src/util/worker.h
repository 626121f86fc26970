// SPDX-License-Identifier: MIT
/* A named thread that does one job at a time. With NULL for it, the caller does the job at once. */
#pragma once
#include "shared/base/basics.h"

#define WORKER_DEFAULT (-1)

struct worker_plan {
    int priority; /* 1 to 99 is real-time, and 0 is ordinary */
    int core;
};

/* What cannot be granted is said, and done without. NULL if there can be no thread. */
struct worker *worker_start(const char *name, struct worker_plan plan);

/* The worker must be idle. */
void worker_give(struct worker *worker, void (*job)(void *context), void *context);

/* Returns when it is idle again. */
void worker_wait(struct worker *worker);

void worker_stop(struct worker *worker);
