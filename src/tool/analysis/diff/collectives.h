// SPDX-License-Identifier: MIT
/*
 * Compares the ranks' calls of NCCL. Its rules make this surer than the comparison of their steps:
 * all ranks of a communicator make the same collectives in the same order, from whatever thread,
 * and each send has a receive of the same size.
 */
#pragma once

#include "tool/analysis/diff/divergence.h"
#include "tracedat/point_format.h"

/* Reading */

/* The call that a span begins, on the heap; NULL for any other span. */
struct collective *collective_read(struct ranks *job, const struct message *message);

/* Whether the span is a send or a receive, even in a redacted trace, which has no calls to read. */
bool span_has_peer(const struct message *message);

/* The name of its step, which is equal for calls that match. */
void collective_add_step_name(struct text *out, const struct collective *collective);

/* Whether the event says which rank of a communicator its process is. If so, fills `membership`. */
bool membership_read(const struct message *message, struct membership *membership);

/* Comparing */

struct collectives_outcome {
    /* The ranks that `divergence` is about, and their steps. Empty if the calls all match. */
    struct ranks view;
    struct divergence divergence;
    uint64_t matched;  /* calls, counted once for all ranks */
    uint64_t unpaired; /* sends and receives whose peer is not known among the ranks */
};

/*
 * Marks the calls that it has compared. The caller frees the outcome's view and its divergence's
 * branches.
 */
struct collectives_outcome collectives_compare(const struct ranks *job);

/* A view of the job without NCCL's steps, except for collectives that could not be compared. */
struct ranks ranks_without_library(const struct ranks *job);

void ranks_view_free(struct ranks *view);
