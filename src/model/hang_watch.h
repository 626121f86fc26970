// SPDX-License-Identifier: MIT
/* Tells, from live events, when a launch has long been free to run, and has not ended. */
#pragma once

#include "model/operation.h"

/* Set the joiner, and zero the rest. */
struct hang_watch {
    const struct joiner *joiner;  /* is fed each event after this is */
    struct map heads;             /* the oldest command of each queue */
    struct map unset_user_events; /* by number */
    struct map processes;         /* when each last made a call */
};

void hang_watch_feed(struct hang_watch *watch, const struct event *event);

/*
 * The oldest such launch or batch, or NULL. All events up to `now` have been fed.
 * A launch's time counts from the call that first finds it free to run, so call it often.
 */
const struct operation *hang_watch_find(struct hang_watch *watch, uint64_t now, uint64_t limit_ns);

void hang_watch_free(struct hang_watch *watch);
