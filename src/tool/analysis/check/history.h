// SPDX-License-Identifier: MIT
/*
 * The reads, or the writes, of one buffer that a later command could still race with, as an
 * interval tree. Of equal accesses in one chain only the last is kept. Accesses that the host has
 * waited for are dropped.
 */
#pragma once

#include "tool/analysis/check/order.h"
#include "tool/analysis/check/work.h"

#define HISTORY_MAX_STEPS 2048 /* the most nodes that one search visits */
#define HISTORY_MAX_FOUND 32

struct past_access {
    struct extent bytes, core; /* as in struct access */
    struct stamp stamp;
    enum doubt doubt;
    struct guessed_reach guess; /* likewise, as are the next three */
    enum atomic_use atomic;
    bool may_only_read, is_for_host;
    int64_t named;
    uint64_t launch_key; /* as in struct work */
    struct mention by;
};

/* All zero is empty. */
struct access_history {
    struct history_node *root;
    size_t count;
    size_t credit; /* additions and visits to obsolete nodes left until the next pruning */
};

struct history_search {
    const struct past_access *found[HISTORY_MAX_FOUND]; /* valid until the history changes */
    size_t count;
    bool gave_up; /* the search reached HISTORY_MAX_STEPS */
};

void history_add(struct access_history *history, const struct order *order,
                 const struct past_access *access);

/* Finds the accesses to those bytes that do not precede the command in the order's on_ready(). */
void history_search(struct access_history *history, const struct order *order, struct extent bytes,
                    struct history_search *search);

/* Visits all accesses to those bytes that the host has not waited for. */
void history_visit_pending(const struct access_history *history, const struct order *order,
                           struct extent bytes,
                           void (*visit_access)(void *context, const struct past_access *access),
                           void *context);

void history_free(struct access_history *history);
