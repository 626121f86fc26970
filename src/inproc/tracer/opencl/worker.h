// SPDX-License-Identifier: MIT
/*
 * A worker thread for the OpenCL calls that an event callback may not make, since a runtime can
 * hold any of its locks while it calls back. It is started only when it is needed.
 */
#pragma once

#include <stdbool.h>

struct worker_task {
    void (*run)(struct worker_task *task);
    struct worker_task *next;
};

/* Returns whether the thread is running. Call it before adding a task. */
bool worker_start(void);

/* Safe in a callback. Tasks run in the order in which they are added. */
void worker_add(struct worker_task *task);

/* At exit, before the runtime is torn down: waits briefly for queued tasks, and runs no more. */
void worker_stop(void);
