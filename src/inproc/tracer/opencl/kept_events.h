// SPDX-License-Identifier: MIT
/*
 * For QUIRK_FREES_UNDER_CONTENTION: holds the events of the latest commands, so that each is freed
 * by a thread that queues a later command, and not by the runtime's thread that ends it.
 */
#pragma once

#include "inproc/tracer/opencl/routes.h"

/*
 * Retains the event, which the program must not have, and releases that of an older command. In a
 * callback, it does nothing.
 */
void kept_events_add(const struct route *route, cl_event event, uint64_t command, bool is_read);

/*
 * Call it before the program could notice that an event holds its queue and its context. In a
 * callback, it only asks the worker to release them.
 */
void kept_events_release(void);
