// SPDX-License-Identifier: MIT
/*
 * The flow of abnormal values through launches and transfers. A launch that writes one has passed
 * it on if it could read one of the same severity from an earlier origin. Otherwise it is an origin
 * itself, or the first to be given a value from outside. Infinities that the program means are
 * weighed apart, in infinities.h. Feed commands in the order they began.
 */
#pragma once

#include "tool/analysis/nan/evidence.h"
#include "tool/analysis/nan/memories.h"
#include "tool/analysis/nan/operator_flow.h"

/* All zero is empty. */
struct nan_flow {
    bool has_gaps;    /* set by the caller: launches may be missing from what it has fed */
    bool has_covered; /* likewise: it has left out launches, whose operators it has fed instead */

    struct nan_origins origins;
    struct caveats unchecked;
    struct sighting existing;   /* the first value that was there before any launch made it */
    uint32_t cached_site;       /* of a launch whose argument had no type, for want of its source */
    uint64_t launches, checked; /* of the selected launches; `checked` counts their buffers */

    struct memories memories;
    struct evidence evidence;
    struct step *step; /* room for the launch that is being judged */
    uint64_t order;
    struct operator_flow operators;
    struct map probes;      /* see probes.h */
    struct taint last_read; /* the last infinities that a launch made and the host read */
};

/*
 * Call evidence_gather() on `flow->evidence` first. An unselected launch is followed too, so that
 * its victims are not taken for culprits.
 */
void nan_flow_add_launch(struct nan_flow *flow, const struct event *event,
                         const struct launch_event *launch, bool is_selected);

void nan_flow_add_transfer(struct nan_flow *flow, const struct event *event);
void nan_flow_add_allocation(struct nan_flow *flow, const struct event *event);
void nan_flow_add_release(struct nan_flow *flow, const struct event *event);

/* Between commands: forgets all memories once there are too many, as when a program leaks. */
void nan_flow_limit_memory(struct nan_flow *flow);

/* After the last command. */
void nan_flow_finish(struct nan_flow *flow);
void nan_flow_free(struct nan_flow *flow);

#define CACHED_REASON ", since the program is a cached binary"

#define UNCLEARED_REASON                                                                        \
    "it holds a NaN that the launch did not change, and that no transfer wrote; if the kernel " \
    "reads it, clear the buffer first"
