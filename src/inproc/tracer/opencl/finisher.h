// SPDX-License-Identifier: MIT
/*
 * A thread that makes the calls which an event's callback may not: a runtime can hold any of its
 * locks while it calls back. It is started only for runtimes without QUIRK_CALLS_IN_CALLBACKS.
 */
#pragma once

#include <stdbool.h>

struct chore {
    void (*run)(struct chore *chore);
    struct chore *next;
};

/* Returns whether the thread is there. Call it before setting a callback that will need it. */
bool finisher_start(void);

/* Safe in a callback. Chores are run in the order in which they are added. */
void finisher_add(struct chore *chore);

/* At exit, before the runtime is torn down: waits briefly for the chores so far, and runs no more.
 */
void finisher_stop(void);
