// SPDX-License-Identifier: MIT
/*
 * The happens-before order of one process's commands, built as they are queued.
 *
 * A chain is a sequence of commands, each ordered after the one before. Each command carries a
 * vector clock, with one entry for each chain: the position of the last command there that precedes
 * it. A command that the host has waited for precedes all later commands, so clocks leave it out
 * and stay short. A command that waits for a user event is held until the event is set, and then
 * also follows all that the host has waited for meanwhile.
 */
#pragma once

#include "shared/events/events.h"
#include "util/map.h"

#define ORDER_MAX_WIDTH 256 /* entries in a clock; beyond it, the oldest count as ordered */
#define NEVER UINT64_MAX

/* A command's place in the order. */
struct stamp {
    uint64_t position; /* among all commands of the process, from 1 */
    uint32_t chain;
};

/* A command, or a wait by the host. */
struct order_step {
    enum command_kind kind;
    int64_t
        queue; /* OBJECT_NONE if the host or a marker waits for `waits`, or else for everything */
    uint16_t flags;     /* enum command_flags */
    struct span waits;  /* int64_t events */
    int64_t event;      /* the id by which other commands can wait for it, or OBJECT_NONE */
    bool is_gate;       /* it waits for something that the trace does not show */
    uint64_t known_at;  /* when the host learns of its end, or NEVER */
    uint64_t ends_from; /* it cannot have ended earlier */
    bool signals; /* it tells the host itself, so `known_at` is no earlier than it can have begun */
    void *work;   /* on the heap, or NULL; the order frees it */
};

struct order_node;

struct order_nodes {
    struct order_node **list;
    size_t count, capacity;
};

struct order {
    /* Set by the caller: */
    /* Called for each `work`, after its predecessors. `gated`: it may have unseen ones too. */
    void (*on_ready)(void *context, const void *work, struct stamp stamp, bool gated);
    void *context;

    bool was_too_wide;
    size_t held; /* commands that wait for a user event */
    struct order_chain *chains;
    size_t chain_count;
    struct map queues, events;
    struct order_nodes needs, ready, awaited;
    struct order_nodes since_legacy, since_drain; /* the last commands of streams */
    struct order_node *legacy;
    uint32_t *touched; /* the chains that have an entry in the clock being built */
    size_t touched_count;
    uint64_t position, next_due, horizon, host_horizon;
};

/* Call this first for each API call, with the time at which the call began. */
void order_advance(struct order *order, uint64_t now);

void order_add(struct order *order, const struct order_step *step);

void order_add_user_event(struct order *order, int64_t event);
void order_set_user_event(struct order *order, int64_t event);

/* The host learns at `time` that the event has completed. */
void order_learn(struct order *order, int64_t event, uint64_t time);

/* Like order_learn(), but no earlier than the event can have completed. */
void order_expect(struct order *order, int64_t event, uint64_t time);

/* Whether the order has the event, and the host has yet to learn that it has completed. */
bool order_is_pending(const struct order *order, int64_t event);

/* An event starts with one reference, and is forgotten with its last. */
void order_count_references(struct order *order, int64_t event, int change);

/*
 * Whether the stamp's command precedes the command that is ready. Outside on_ready(), this is
 * order_is_past().
 */
bool order_precedes(const struct order *order, struct stamp stamp);

/* Whether the host has waited for the stamp's command, which then precedes all later ones. */
bool order_is_past(const struct order *order, struct stamp stamp);

void order_free(struct order *order);
