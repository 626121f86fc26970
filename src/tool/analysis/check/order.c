// SPDX-License-Identifier: MIT
#include "tool/analysis/check/order.h"

#include "shared/api/api.h"
#include "util/alloc.h"

#include <stdlib.h>

#define NO_CHAIN UINT32_MAX

struct order_chain {
    uint64_t last;
    uint64_t known;  /* the last position that the host has waited for */
    uint64_t seen;   /* this chain's entry in the clock being built */
    uint32_t fences; /* the chain of its queue's fences, which may be this chain */
    uint32_t next;   /* in the circular list of an out-of-order queue's chains */
};

/*
 * A fence is a command that waits for all earlier commands of its queue; in an in-order queue,
 * every command is one. `chain` holds the fences, and `circle` starts the list of chains for the
 * rest.
 */
struct order_queue {
    uint32_t chain, circle;
    struct order_node *fence, *barrier; /* the queue's last fence and last barrier */
    struct order_nodes loose;           /* the commands since the last fence */
};

struct order_node {
    struct stamp stamp;
    struct order_queue *queue;
    struct stamp *clock;
    uint32_t width;
    uint32_t holders, references, blockers;
    bool is_fence, is_ready, is_unset, gated, signals;
    uint64_t horizon; /* every command up to this position counts as preceding it */
    uint64_t known_at, ends_from;
    void *work;
    struct order_nodes *needs, *waiters; /* set only while it waits for a user event */
};

static void nodes_add(struct order_nodes *nodes, struct order_node *node)
{
    if (!node)
        return;
    if (nodes->count == nodes->capacity) {
        nodes->capacity = max_u64(2, 2 * nodes->capacity);
        nodes->list = xrealloc(nodes->list, nodes->capacity * sizeof *nodes->list);
    }
    nodes->list[nodes->count++] = node;
    node->holders++;
}

/*
 * Drops a reference. A held node is referenced by those it waits for, so its lists are gone by now.
 */
static void node_unref(struct order_node *node)
{
    if (!node || --node->holders)
        return;
    free(node->clock);
    free(node);
}

static void nodes_clear(struct order_nodes *nodes)
{
    while (nodes->count)
        node_unref(nodes->list[--nodes->count]);
}

static void nodes_free(struct order_nodes *nodes)
{
    nodes_clear(nodes);
    free(nodes->list);
}

static void nodes_move(struct order_nodes *to, struct order_nodes *from)
{
    for (size_t i = 0; i < from->count; i++)
        nodes_add(to, from->list[i]);
    nodes_clear(from);
}

static void replace(struct order_node **place, struct order_node *node)
{
    node->holders++;
    node_unref(*place);
    *place = node;
}

bool order_is_past(const struct order *order, struct stamp stamp)
{
    const struct order_chain *chain = &order->chains[stamp.chain];

    return stamp.position <= chain->known || stamp.position <= order->chains[chain->fences].known ||
           stamp.position <= order->host_horizon;
}

bool order_precedes(const struct order *order, struct stamp stamp)
{
    const struct order_chain *chain = &order->chains[stamp.chain];

    return stamp.position <= chain->seen || stamp.position <= order->chains[chain->fences].seen ||
           stamp.position <= order->horizon || order_is_past(order, stamp);
}

static bool is_over(const struct order *order, const struct order_node *node)
{
    return node->is_ready && node->queue && order_is_past(order, node->stamp);
}

/* Adds the node. A full list first drops the nodes that the host has waited for, and old fences. */
static void gather(const struct order *order, struct order_nodes *nodes, struct order_node *node)
{
    size_t count = nodes->count;

    if (count == nodes->capacity) {
        nodes->count = 0;
        for (size_t i = 0; i < count; i++) {
            struct order_node *old = nodes->list[i];

            if (is_over(order, old) || (old->is_fence && old->queue->fence != old))
                node_unref(old);
            else
                nodes->list[nodes->count++] = old;
        }
        if (2 * nodes->count > count) {
            nodes->capacity *= 2;
            nodes->list = xrealloc(nodes->list, nodes->capacity * sizeof *nodes->list);
        }
    }
    nodes_add(nodes, node);
}

static uint32_t new_chain(struct order *order, uint32_t fences)
{
    uint32_t chain = (uint32_t)order->chain_count;

    order->touched = grow_array(order->touched, chain, sizeof *order->touched);
    *APPEND(order->chains, order->chain_count) =
        (struct order_chain){.fences = fences == NO_CHAIN ? chain : fences, .next = chain};
    return chain;
}

static void see(struct order *order, struct stamp stamp)
{
    struct order_chain *chain = &order->chains[stamp.chain];

    if (!chain->seen)
        order->touched[order->touched_count++] = stamp.chain;
    chain->seen = max_u64(chain->seen, stamp.position);
}

static bool can_extend(const struct order *order, uint32_t chain, const struct order_node *node)
{
    uint64_t last = order->chains[chain].last;

    return last < node->stamp.position && order_precedes(order, (struct stamp){last, chain});
}

/* Chains are reused where possible, so a queue has about as many as it has concurrent commands. */
static uint32_t choose_chain(struct order *order, const struct order_node *node,
                             const struct order_nodes *needs)
{
    struct order_queue *queue = node->queue;

    if (node->is_fence)
        return queue->chain;
    for (size_t i = 0; i < needs->count; i++) {
        const struct order_node *need = needs->list[i];

        if (need->queue == queue && !need->is_fence && can_extend(order, need->stamp.chain, node))
            return need->stamp.chain;
    }
    if (queue->circle == NO_CHAIN)
        return queue->circle = new_chain(order, queue->chain);

    uint32_t oldest = queue->circle = order->chains[queue->circle].next;

    if (can_extend(order, oldest, node))
        return oldest;
    queue->circle = new_chain(order, queue->chain);
    order->chains[queue->circle].next = order->chains[oldest].next;
    return order->chains[oldest].next = queue->circle;
}

static int newest_first(const void *first, const void *second)
{
    const struct stamp *a = first, *b = second;

    return (a->position < b->position) - (a->position > b->position);
}

/* Moves the clock being built into the node, without the entries that others imply. */
static void keep_clock(struct order *order, struct order_node *node)
{
    node->clock = xrealloc(NULL, (order->touched_count + 1) * sizeof *node->clock);
    for (size_t i = 0; i < order->touched_count; i++) {
        const struct order_chain *chain = &order->chains[order->touched[i]];
        struct stamp stamp = {chain->seen, order->touched[i]};
        bool is_fenced =
            chain->fences != stamp.chain && stamp.position <= order->chains[chain->fences].seen;

        if (!is_fenced && stamp.position > order->horizon && !order_is_past(order, stamp))
            node->clock[node->width++] = stamp;
    }
    node->horizon = order->horizon;
    if (node->queue && node->width > ORDER_MAX_WIDTH) {
        qsort(node->clock, node->width, sizeof *node->clock, newest_first);
        node->width = ORDER_MAX_WIDTH / 2;
        node->horizon = node->clock[node->width].position;
        order->was_too_wide = true;
    }
    if (order->touched_count > 2 * (size_t)node->width + 16)
        node->clock = xrealloc(node->clock, (node->width + 1) * sizeof *node->clock);
    while (order->touched_count)
        order->chains[order->touched[--order->touched_count]].seen = 0;
    order->horizon = 0;
}

static void await(struct order *order, struct order_node *node)
{
    nodes_add(&order->awaited, node);
    order->next_due = min_u64(order->next_due, node->known_at);
}

static void resolve(struct order *order, struct order_node *node, const struct order_nodes *needs)
{
    for (size_t i = 0; i < needs->count; i++) {
        const struct order_node *need = needs->list[i];

        if (is_over(order, need))
            continue;
        for (size_t j = 0; j < need->width; j++)
            see(order, need->clock[j]);
        order->horizon = max_u64(order->horizon, need->horizon);
        node->gated |= need->gated;
        node->ends_from = max_u64(node->ends_from, need->ends_from);
        if (node->signals)
            node->known_at = max_u64(node->known_at, need->ends_from);
    }
    if (node->queue) {
        node->stamp.chain = choose_chain(order, node, needs);
        order->chains[node->stamp.chain].last = node->stamp.position;
        see(order, node->stamp);
    }
    if (node->work)
        order->on_ready(order->context, node->work, node->stamp, node->gated);
    free(node->work);
    node->work = NULL;
    keep_clock(order, node);
    node->is_ready = true;
    if (node->known_at != NEVER)
        await(order, node);
}

static void free_list(struct order_nodes **nodes)
{
    if (*nodes)
        nodes_free(*nodes);
    free(*nodes);
    *nodes = NULL;
}

/* Resolves the commands that waited only for this event. `ran` is false if it was never set. */
static void release(struct order *order, struct order_node *user_event, bool ran)
{
    user_event->is_unset = false;
    nodes_add(&order->ready, user_event);
    for (size_t i = 0; i < order->ready.count; i++) {
        struct order_node *node = order->ready.list[i];

        if (!ran) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the list is one of its holders
            free(node->work);
            node->work = NULL;
        }
        order->held -= node->needs != NULL;
        resolve(order, node, node->needs ? node->needs : &(struct order_nodes){0});
        for (size_t j = 0; node->waiters && j < node->waiters->count; j++)
            if (--node->waiters->list[j]->blockers == 0)
                nodes_add(&order->ready, node->waiters->list[j]);
        free_list(&node->needs);
        free_list(&node->waiters);
    }
    nodes_clear(&order->ready);
}

void order_advance(struct order *order, uint64_t now)
{
    size_t count = order->awaited.count;

    if (now < order->next_due)
        return;
    order->next_due = NEVER;
    order->awaited.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct order_node *node = order->awaited.list[i];

        if (node->known_at > now) {
            order->awaited.list[order->awaited.count++] = node;
            order->next_due = min_u64(order->next_due, node->known_at);
            continue;
        }
        for (const struct stamp *at = node->clock; at < node->clock + node->width; at++)
            order->chains[at->chain].known = max_u64(order->chains[at->chain].known, at->position);
        order->host_horizon = max_u64(order->host_horizon, node->horizon);
        node_unref(node);
    }
}

static struct order_queue *queue_numbered(struct order *order, int64_t number)
{
    struct order_queue *queue = map_get(&order->queues, (uint64_t)number);

    if (!queue) {
        map_set(&order->queues, (uint64_t)number, queue = xzalloc(sizeof *queue));
        queue->chain = new_chain(order, NO_CHAIN);
        queue->circle = NO_CHAIN;
    }
    return queue;
}

/* In an out-of-order queue, a marker or a barrier with a wait list waits for that list alone. */
static void join_queue(struct order *order, struct order_node *node, const struct order_step *step)
{
    struct order_queue *queue = node->queue = queue_numbered(order, step->queue);
    bool in_order = !(step->flags & COMMAND_OUT_OF_ORDER);

    node->is_fence = in_order || (!step->waits.size && step->kind != COMMAND_OTHER &&
                                  step->kind != COMMAND_BATCH);
    if (node->is_fence) {
        nodes_add(&order->needs, queue->fence);
        nodes_move(&order->needs, &queue->loose);
        replace(&queue->fence, node);
    } else {
        nodes_add(&order->needs, queue->barrier);
        gather(order, &queue->loose, node);
    }
    if (in_order || step->kind == COMMAND_BARRIER)
        replace(&queue->barrier, node);
}

/* The legacy stream and all but the non-blocking streams wait for each other. */
static void join_streams(struct order *order, struct order_node *node, uint16_t flags)
{
    gather(order, &order->since_drain, node);
    if (flags & COMMAND_NON_BLOCKING_STREAM)
        return;
    nodes_add(&order->needs, order->legacy);
    if (flags & COMMAND_LEGACY_STREAM) {
        nodes_move(&order->needs, &order->since_legacy);
        replace(&order->legacy, node);
    } else {
        gather(order, &order->since_legacy, node);
    }
}

/* Adds the events to `needs`, and returns whether all of them are known. */
static bool need_events(struct order *order, struct span waits)
{
    bool known = true;

    for (size_t at = 0; at + sizeof(int64_t) <= waits.size; at += sizeof(int64_t)) {
        int64_t event = load_signed((const char *)waits.data + at, sizeof event);
        struct order_node *need = map_get(&order->events, (uint64_t)event);

        nodes_add(&order->needs, need);
        known &= need || event == OBJECT_NONE;
    }
    return known;
}

static struct order_node *new_node(struct order *order, int64_t event)
{
    struct order_node *node = xrealloc(NULL, sizeof *node);

    *node = (struct order_node){
        .stamp = {.position = ++order->position}, .holders = 1, .known_at = NEVER};
    if (event >= 0 && !map_get(&order->events, (uint64_t)event)) {
        map_set(&order->events, (uint64_t)event, node);
        node->holders++;
        node->references = 1;
    }
    return node;
}

static void hold_if_blocked(struct order *order, struct order_node *node)
{
    for (size_t i = 0; i < order->needs.count; i++) {
        struct order_node *need = order->needs.list[i];

        if (need->is_ready)
            continue;
        need->waiters = need->waiters ? need->waiters : xzalloc(sizeof *need->waiters);
        nodes_add(need->waiters, node);
        node->blockers++;
    }
    order->held += node->blockers != 0;
    if (node->blockers)
        nodes_move(node->needs = xzalloc(sizeof *node->needs), &order->needs);
}

void order_add(struct order *order, const struct order_step *step)
{
    bool knows_waits = need_events(order, step->waits);
    struct order_node *node = new_node(order, step->event);

    node->gated = step->is_gate || !knows_waits;
    node->known_at = step->known_at;
    node->ends_from = step->ends_from;
    node->signals = step->signals;
    node->work = step->work;
    if (step->queue != OBJECT_NONE ||
        (step->kind != COMMAND_HOST_WAIT && step->kind != COMMAND_MARKER)) {
        join_queue(order, node, step);
        if (api_of_command(step->flags)->rules.has_implicit_order)
            join_streams(order, node, step->flags);
    } else if (!step->waits.size || !knows_waits) {
        /* They stay listed, since another thread's wait may end before this one. */
        size_t count = order->since_drain.count;

        order->since_drain.count = 0;
        for (size_t i = 0; i < count; i++) {
            struct order_node *last = order->since_drain.list[i];

            if (is_over(order, last))
                node_unref(last);
            else
                nodes_add(&order->needs,
                          order->since_drain.list[order->since_drain.count++] = last);
        }
    }
    hold_if_blocked(order, node);
    if (!node->blockers)
        resolve(order, node, &order->needs);
    nodes_clear(&order->needs);
    node_unref(node);
}

void order_add_user_event(struct order *order, int64_t event)
{
    if (event < 0 || map_get(&order->events, (uint64_t)event))
        return;

    struct order_node *node = new_node(order, event);

    node->is_unset = true;
    node->references++; /* an extra reference, until the event is set */
    node_unref(node);
}

void order_set_user_event(struct order *order, int64_t event)
{
    struct order_node *node = map_get(&order->events, (uint64_t)event);

    if (!node || !node->is_unset)
        return;
    release(order, node, true);
    order_count_references(order, event, -1);
}

void order_learn(struct order *order, int64_t event, uint64_t time)
{
    struct order_node *node = map_get(&order->events, (uint64_t)event);

    if (!node || is_over(order, node))
        return;
    node->known_at = min_u64(node->known_at, time);
    if (node->is_ready)
        await(order, node);
}

void order_expect(struct order *order, int64_t event, uint64_t time)
{
    const struct order_node *node = map_get(&order->events, (uint64_t)event);

    if (node)
        order_learn(order, event, max_u64(time, node->ends_from));
}

bool order_is_pending(const struct order *order, int64_t event)
{
    const struct order_node *node = map_get(&order->events, (uint64_t)event);

    return node && !is_over(order, node);
}

void order_count_references(struct order *order, int64_t event, int change)
{
    struct order_node *node = map_get(&order->events, (uint64_t)event);

    if (!node || (node->is_unset && change < 0 && node->references == 1))
        return;
    node->references += (uint32_t)change;
    if (!node->references) {
        map_set(&order->events, (uint64_t)event, NULL);
        node_unref(node);
    }
}

static void free_queue(void *memory)
{
    struct order_queue *queue = memory;

    node_unref(queue->fence);
    node_unref(queue->barrier);
    nodes_free(&queue->loose);
    free(queue);
}

void order_free(struct order *order)
{
    struct order_nodes *lists[] = {&order->needs, &order->ready, &order->awaited,
                                   &order->since_legacy, &order->since_drain};

    map_for_each (slot, &order->events)
        if (((struct order_node *)slot->value)->is_unset)
            release(order, slot->value, false);
    map_for_each (slot, &order->events)
        node_unref(slot->value);
    map_free(&order->events, NULL);
    map_free(&order->queues, free_queue);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        nodes_free(lists[i]);
    node_unref(order->legacy);
    free(order->chains);
    free(order->touched);
}
