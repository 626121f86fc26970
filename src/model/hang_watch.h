// SPDX-License-Identifier: MIT
/* Tells, from live events, when a launch has been first in its queue for too long. */
#pragma once
#include "model/operation.h"

/* All zero is empty. */
struct hang_watch {
    struct joiner joiner;
    struct map queues;    /* when a command of each last ended */
    struct map processes; /* when each last made a call */
};

void hang_watch_feed(struct hang_watch *watch, const struct event *event);

/* The command of the oldest such launch or batch, or NULL. All events up to `now` have been fed. */
const struct event *hang_watch_find(const struct hang_watch *watch, uint64_t now,
                                    uint64_t limit_ns);

void hang_watch_free(struct hang_watch *watch);
