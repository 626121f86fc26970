// SPDX-License-Identifier: MIT
/* Finds one process's hidden waits, from the times of its calls and of its commands. */
#pragma once

#include "shared/settings/settings.h"
#include "tool/analysis/check/calls.h"

#define WAIT_MIN_STAGING_NS (NS_PER_MS / 10) /* of a copy that CUDA says may block */
#define WAIT_MIN_NS NS_PER_MS                /* of any other call, or of a loop's idle times */
#define WAIT_MIN_ALONE_NS (10 * NS_PER_MS)   /* of both a single wait and the idle time after it */
#define WAIT_MIN_REPEATS 4 /* of shorter ones, which must cost a hundredth of their time too */

/* Set the first two, and zero the rest. */
struct waits {
    struct flaws *flaws;
    const struct settings *recorded;

    struct mention last;    /* the command that ends last */
    uint64_t busy_until;    /* then */
    bool has_launched;      /* since the device was last waited for */
    struct mention drained; /* the wait that has left it idle, if `function` is set */
    uint64_t drained_ns;
    struct map calls; /* how many there were of each asynchronous one */
};

/* For a launch or a transfer that was queued. */
void waits_feed_work(struct waits *waits, const struct operation *operation,
                     const struct mention *by, bool is_launch);

/* For a call that is meant to wait; after waits_feed_work() if it is work too. */
void waits_feed_wait(struct waits *waits, const struct operation *operation,
                     const struct mention *by);

/* `is_known_to_wait`: by its API's documentation. */
void waits_feed_allocation(struct waits *waits, const struct operation *operation,
                           bool is_known_to_wait);

/* Time that goes into building a program is not the fault of a wait. */
void waits_feed_build(struct waits *waits);

/* Whether a group is more than noise. True for all that is no hidden wait. */
bool waits_matter(const struct flaw *group);

void waits_free(struct waits *waits);
