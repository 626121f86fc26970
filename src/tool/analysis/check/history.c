// SPDX-License-Identifier: MIT
#include "tool/analysis/check/history.h"

#include "util/alloc.h"

#include <stdlib.h>

#define MIXED UINT32_MAX
#define MIN_CREDIT 32

/* A node of a treap, sorted by the first byte of the access. */
struct history_node {
    struct history_node *children[2];
    uint64_t end;        /* the highest in the subtree */
    struct stamp newest; /* in the subtree; its chain is MIXED unless they all have one */
    uint32_t priority;
    struct past_access access;
};

static struct history_node *summed_up(struct history_node *node)
{
    node->end = node->access.bytes.end;
    node->newest = node->access.stamp;
    for (size_t side = 0; side < 2; side++) {
        const struct history_node *child = node->children[side];

        if (!child)
            continue;
        node->end = max_u64(node->end, child->end);
        node->newest.position = max_u64(node->newest.position, child->newest.position);
        if (child->newest.chain != node->newest.chain)
            node->newest.chain = MIXED;
    }
    return node;
}

static int manner_of(const struct past_access *access)
{
    return (int)access->doubt << 5 | access->guess.is_guess << 4 | (int)access->atomic << 2 |
           access->may_only_read << 1 | access->is_for_host;
}

static int compare(const struct past_access *a, const struct past_access *b)
{
    if (a->bytes.start != b->bytes.start)
        return a->bytes.start < b->bytes.start ? -1 : 1;
    if (a->stamp.chain != b->stamp.chain)
        return a->stamp.chain < b->stamp.chain ? -1 : 1;
    if (a->bytes.end != b->bytes.end)
        return a->bytes.end < b->bytes.end ? -1 : 1;
    if (a->core.end != b->core.end)
        return a->core.end < b->core.end ? -1 : 1;
    return manner_of(a) - manner_of(b);
}

static struct history_node *insert(struct access_history *history, struct history_node *node,
                                   const struct past_access *access)
{
    int order = node ? compare(access, &node->access) : 0;

    if (!node) {
        uint64_t seed = hash_number(access->stamp.position, access->bytes.start);

        node = xrealloc(NULL, sizeof *node);
        node->children[0] = node->children[1] = NULL;
        node->priority = (uint32_t)hash_slot(seed ^ seed >> 29, UINT32_MAX);
        history->count++;
        history->credit -= history->credit > 0;
    }
    if (order == 0) {
        node->access = *access;
        return summed_up(node);
    }

    size_t side = order > 0;
    struct history_node *child = node->children[side] =
        insert(history, node->children[side], access);

    if (child->priority <= node->priority)
        return summed_up(node);
    node->children[side] = child->children[!side];
    child->children[!side] = summed_up(node);
    return summed_up(child);
}

static struct history_node *joined(struct history_node *left, struct history_node *right)
{
    if (!left || !right)
        return left ? left : right;
    if (left->priority > right->priority) {
        left->children[1] = joined(left->children[1], right);
        return summed_up(left);
    }
    right->children[0] = joined(left, right->children[0]);
    return summed_up(right);
}

/* Removes the accesses that the host has waited for; or all of them, if `order` is NULL. */
static struct history_node *pruned(struct access_history *history, struct history_node *node,
                                   const struct order *order)
{
    if (!node)
        return NULL;
    for (size_t side = 0; side < 2; side++)
        node->children[side] = pruned(history, node->children[side], order);
    if (order && !order_is_past(order, node->access.stamp))
        return summed_up(node);

    struct history_node *rest = joined(node->children[0], node->children[1]);

    free(node);
    history->count--;
    return rest;
}

static void prune_if_due(struct access_history *history, const struct order *order)
{
    if (history->credit)
        return;
    history->root = pruned(history, history->root, order);
    history->credit = history->count + MIN_CREDIT;
}

void history_add(struct access_history *history, const struct order *order,
                 const struct past_access *access)
{
    prune_if_due(history, order);
    history->root = insert(history, history->root, access);
}

struct walk_state {
    struct access_history *history;
    const struct order *order;
    struct extent bytes;
    struct history_search *search;
    size_t steps;
};

static void visit(struct walk_state *walk, const struct history_node *node)
{
    struct history_search *search = walk->search;

    if (!node || node->end <= walk->bytes.start || search->count == HISTORY_MAX_FOUND ||
        (node->newest.chain != MIXED && order_precedes(walk->order, node->newest)))
        return;
    /* A visit to an obsolete node is not a step, but brings the next pruning nearer. */
    if (order_is_past(walk->order, node->access.stamp)) {
        walk->history->credit -= walk->history->credit > 0;
    } else if (++walk->steps > HISTORY_MAX_STEPS) {
        search->gave_up = true;
        return;
    }
    if (node->access.bytes.start < walk->bytes.end) {
        if (node->access.bytes.end > walk->bytes.start &&
            !order_precedes(walk->order, node->access.stamp))
            search->found[search->count++] = &node->access;
        visit(walk, node->children[1]);
    }
    visit(walk, node->children[0]);
}

void history_search(struct access_history *history, const struct order *order, struct extent bytes,
                    struct history_search *search)
{
    search->count = 0;
    search->gave_up = false;
    prune_if_due(history, order);
    visit(
        &(struct walk_state){.history = history, .order = order, .bytes = bytes, .search = search},
        history->root);
}

static void visit_pending(const struct history_node *node, const struct order *order,
                          struct extent bytes,
                          void (*visit_access)(void *, const struct past_access *), void *context)
{
    if (!node || node->end <= bytes.start)
        return;
    visit_pending(node->children[0], order, bytes, visit_access, context);
    if (node->access.bytes.start >= bytes.end)
        return;
    if (node->access.bytes.end > bytes.start && !order_is_past(order, node->access.stamp))
        visit_access(context, &node->access);
    visit_pending(node->children[1], order, bytes, visit_access, context);
}

void history_visit_pending(const struct access_history *history, const struct order *order,
                           struct extent bytes,
                           void (*visit_access)(void *context, const struct past_access *access),
                           void *context)
{
    visit_pending(history->root, order, bytes, visit_access, context);
}

void history_free(struct access_history *history)
{
    history->root = pruned(history, history->root, NULL);
}
