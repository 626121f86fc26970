// SPDX-License-Identifier: MIT
/*
 * The happens-before order of one process's commands, built as they are queued.
 *
 * Commands that follow one another form a chain, and a command's clock has the last position that
 * it is behind in each other chain. What the host has waited for is behind every later command, so
 * clocks leave it out and stay short. A command behind a user event is held until that is set: it
 * then follows all that the host has waited for meanwhile.
 */
#pragma once

#include "shared/events/events.h"
#include "util/map.h"

#define ORDER_MAX_WIDTH 256 /* of a clock; past it, the oldest commands count as ordered */
#define NEVER UINT64_MAX

struct stamp {
    uint64_t position; /* among all commands of the process, from 1 */
    uint32_t chain;
};

struct order_step {
    enum command_kind kind;
    int64_t queue;      /* OBJECT_NONE in a host's wait for `waits`, or else for every stream */
    uint16_t flags;     /* enum command_flags */
    struct span waits;  /* int64_t events */
    int64_t event;      /* by which others may wait for it, or OBJECT_NONE */
    bool is_gate;       /* it waits for something that the trace does not show */
    uint64_t known_at;  /* when the host learns of its end, or NEVER */
    uint64_t ends_from; /* it cannot have ended earlier */
    void *work;         /* on the heap, or NULL; the order frees it */
};

struct order_node;

struct order_nodes {
    struct order_node **list;
    size_t count, capacity;
};

/* Set the first two, and zero the rest. */
struct order {
    /* Called for each `work`, after all that precedes it. `gated`: more may precede it, unseen. */
    void (*on_ready)(void *context, const void *work, struct stamp stamp, bool gated);
    void *context;
    bool was_too_wide;

    struct order_chain *chains;
    size_t chain_count;
    struct map queues, events;
    struct order_nodes needs, ready, awaited;
    struct order_nodes since_legacy, since_drain; /* the last commands of streams */
    struct order_node *legacy;
    uint32_t *touched; /* the chains in the clock that is being made */
    size_t touched_count;
    uint64_t position, next_due, horizon, host_horizon;
};

/* Call it with the time of each call, before anything else for that call. */
void order_advance(struct order *order, uint64_t now);

void order_add(struct order *order, const struct order_step *step);

void order_add_user_event(struct order *order, int64_t event);
void order_set_user_event(struct order *order, int64_t event);

/* The host learns of the event's end at that time, or as soon after it as it can have ended. */
void order_learn(struct order *order, int64_t event, uint64_t time);

/* An event starts with one reference, and is forgotten with its last. */
void order_count_references(struct order *order, int64_t event, int change);

/* Only inside on_ready(): whether that command precedes the one that is ready. */
bool order_precedes(const struct order *order, struct stamp stamp);

/* Whether the host has waited for it, so that it precedes all that is to come. */
bool order_is_past(const struct order *order, struct stamp stamp);

void order_free(struct order *order);
