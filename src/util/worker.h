// SPDX-License-Identifier: MIT
/*
 * A named thread that runs one job at a time. Given a NULL worker, the caller runs the job itself.
 */
#pragma once
#include "shared/base/basics.h"

#define WORKER_DEFAULT (-1)

struct worker_plan {
    int priority; /* 1 to 99 is real-time, and 0 is ordinary */
    int core;
};

/* Warns if the priority or the core is refused, and goes on. NULL if no thread can be started. */
struct worker *worker_start(const char *name, struct worker_plan plan);

/* The worker must be idle. */
void worker_give(struct worker *worker, void (*job)(void *context), void *context);

/* Waits until the job has finished. */
void worker_wait(struct worker *worker);

void worker_stop(struct worker *worker);
