// SPDX-License-Identifier: MIT
/*
 * The reads, or the writes, of one buffer that a later command could still race with: an interval
 * tree. Of equal accesses in one chain it keeps the last, and it drops what the host has waited
 * for.
 */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "tool/analysis/check/order.h"

#define HISTORY_MAX_STEPS 2048 /* of one search */
#define HISTORY_MAX_FOUND 32

struct past_access {
    struct extent bytes;
    struct stamp stamp;
    enum doubt doubt;
    struct mention by;
};

/* All zero is empty. */
struct history {
    struct history_node *root;
    size_t count;
    size_t credit; /* additions and wasted steps, until the next pruning */
};

struct history_search {
    const struct past_access *found[HISTORY_MAX_FOUND]; /* valid until the history changes */
    size_t count;
    bool gave_up; /* for HISTORY_MAX_STEPS */
};

void history_add(struct history *history, const struct order *order,
                 const struct past_access *access);

/* Inside the order's on_ready(): finds the accesses to those bytes that do not precede. */
void history_search(struct history *history, const struct order *order, struct extent bytes,
                    struct history_search *search);

void history_free(struct history *history);
