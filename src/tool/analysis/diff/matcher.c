// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/matcher.h"

#include "util/alloc.h"

#include <stdlib.h>

#define OUT_OF_ORDER_REACH 128 /* how far launches may overtake in an out-of-order queue */
#define MAX_CANDIDATES 1024    /* only so many of the oldest ready launches are tried */
#define MAX_SKIPPED 64         /* launches that one run may lack before its lane agrees again */

struct ready_launch {
    struct ready_launch *next; /* in the order of `index` */
    struct run_launch *launch; /* NULL until it is needed */
    uint32_t index;
    uint32_t released_by; /* counts pairings, so it is equal for the followers of a pair */
    bool is_tried;        /* against the launches that were ready in the other run */
};

struct matcher_side {
    struct compared_run *run;
    uint32_t *followers; /* for each launch, the next in its lane; 0 if there is none */
    struct ready_launch *ready;
};

struct matcher {
    const struct contents_comparer *comparer;
    struct matcher_side sides[2];
    struct launch_pair pair;
    uint32_t *partners; /* for each launch of the second run, 1 + its partner; 0 if not yet known */
    uint32_t pairings;
    uint32_t position; /* the second run's launches before this one have been given out */
};

/* Links the launches into lanes. An out-of-order queue's launches go to many lanes in turn. */
static void prepare_side(struct matcher_side *side, struct compared_run *run)
{
    struct map last = {0}, last_turn = {0};
    struct ready_launch **end = &side->ready;

    side->run = run;
    side->followers = xzalloc((run->launches.count + 1) * sizeof *side->followers);
    for (uint32_t i = 0; i < run->launches.count; i++) {
        if (!run_keeps(run, i))
            continue;

        const struct run_launch *launch = run_peek_launch(run, i);
        uintptr_t turn = launch->out_of_order
                             ? (uintptr_t)map_get(&last_turn, launch->lane) % OUT_OF_ORDER_REACH + 1
                             : 0;
        uint64_t lane = hash_number(launch->lane, turn);
        uintptr_t before = (uintptr_t)map_get(&last, lane);

        map_set(&last_turn, launch->lane, (void *)turn);
        map_set(&last, lane, (void *)((uintptr_t)i + 1));
        if (before) {
            side->followers[before - 1] = i;
        } else {
            *end = xzalloc(sizeof **end);
            (*end)->index = i;
            end = &(*end)->next;
        }
    }
    map_free(&last, NULL);
    map_free(&last_turn, NULL);
}

struct matcher *matcher_new(struct compared_run runs[static 2],
                            const struct contents_comparer *comparer)
{
    struct matcher *matcher = xzalloc(sizeof *matcher);

    matcher->comparer = comparer;
    matcher->partners = xzalloc((runs[1].launches.count + 1) * sizeof *matcher->partners);
    prepare_side(&matcher->sides[0], &runs[0]);
    prepare_side(&matcher->sides[1], &runs[1]);
    return matcher;
}

/* Removes the launch from the ready ones, and adds its follower. */
static void advance(struct matcher *matcher, size_t side, struct ready_launch **link)
{
    struct ready_launch *node = *link;
    uint32_t follower = matcher->sides[side].followers[node->index];

    *link = node->next;
    free(node->launch);
    node->launch = NULL;
    if (!follower) {
        free(node);
        return;
    }
    while (*link && (*link)->index < follower)
        link = &(*link)->next;
    *node =
        (struct ready_launch){.next = *link, .index = follower, .released_by = matcher->pairings};
    *link = node;
}

static void join(struct matcher *matcher, struct ready_launch **a, struct ready_launch **b)
{
    matcher->partners[(*b)->index] = (*a)->index + 1;
    matcher->pairings++;
    advance(matcher, 0, a);
    advance(matcher, 1, b);
}

static const struct launch_pair *compare(struct matcher *matcher, struct ready_launch *a,
                                         struct ready_launch *b, bool stops_early)
{
    struct ready_launch *nodes[] = {a, b};

    for (size_t side = 0; side < 2; side++) {
        if (!nodes[side]->launch)
            nodes[side]->launch = run_load_launch(matcher->sides[side].run, nodes[side]->index);
        matcher->pair.launches[side] = nodes[side]->launch;
    }
    pair_compare(&matcher->pair, matcher->comparer, stops_early);
    return &matcher->pair;
}

/* Tries the side's new launches against those of the other side, until it has joined one pair. */
static bool join_equal(struct matcher *matcher, size_t side)
{
    struct ready_launch **own = &matcher->sides[side].ready;

    for (size_t i = 0; *own && i < MAX_CANDIDATES; own = &(*own)->next, i++) {
        struct ready_launch **other = &matcher->sides[!side].ready;

        if ((*own)->is_tried)
            continue;
        (*own)->is_tried = true;
        for (size_t j = 0; *other && j < MAX_CANDIDATES; other = &(*other)->next, j++) {
            struct ready_launch **a = side ? other : own, **b = side ? own : other;

            if (compare(matcher, *a, *b, true)->kind == DIFFERS_NOT) {
                join(matcher, a, b);
                return true;
            }
        }
    }
    return false;
}

/* Each sign of likeness outweighs all that follow it. */
static unsigned likeness(struct matcher *matcher, struct ready_launch *a, struct ready_launch *b)
{
    const struct launch_pair *pair = compare(matcher, a, b, false);
    const bool signs[] = {!pair->results_differ, !pair->differs_in_shape, !pair->inputs_differ};
    unsigned score = 0;

    for (size_t i = 0; i < COUNT_OF(signs); i++)
        score = 2 * score + signs[i];
    score = score * (DIFFERS_NOT + 1) + pair->kind;
    score = 2 * score + (a->released_by == b->released_by);
    return 2 * score + (a->launch->number == b->launch->number);
}

static struct ready_launch **nearest(struct matcher *matcher, struct ready_launch *b)
{
    struct ready_launch **best = &matcher->sides[0].ready, **a = best;
    unsigned highest = 0;

    if (!(*best)->next)
        return best;
    for (size_t i = 0; *a && i < MAX_CANDIDATES; a = &(*a)->next, i++) {
        unsigned score = likeness(matcher, *a, b);

        if (score > highest) {
            highest = score;
            best = a;
        }
    }
    return best;
}

static const char *kernel_at(const struct matcher *matcher, size_t side, uint32_t index)
{
    return run_peek_launch(matcher->sides[side].run, index)->kernel;
}

/* How many launches of its lane come before one of `kernel`; UINT32_MAX if too many. */
static uint32_t distance_to(const struct matcher *matcher, size_t side, uint32_t index,
                            const char *kernel)
{
    for (uint32_t distance = 1; distance <= MAX_SKIPPED; distance++) {
        if (!(index = matcher->sides[side].followers[index]))
            break;
        if (strcmp(kernel_at(matcher, side, index), kernel) == 0)
            return distance;
    }
    return UINT32_MAX;
}

/*
 * Two launches of different kernels. Returns how many launches one `side` has to skip, so that the
 * lanes agree again; or 0 if one launch took the other's place.
 */
static uint32_t launches_to_skip(const struct matcher *matcher, struct pairing at, size_t *side)
{
    uint32_t next[2], distances[2];

    for (size_t i = 0; i < 2; i++) {
        next[i] = matcher->sides[i].followers[at.launches[i]];
        distances[i] =
            distance_to(matcher, i, at.launches[i], kernel_at(matcher, !i, at.launches[!i]));
    }
    if (next[0] && next[1] &&
        strcmp(kernel_at(matcher, 0, next[0]), kernel_at(matcher, 1, next[1])) == 0)
        return 0;
    *side = distances[1] < distances[0];
    return distances[*side] == UINT32_MAX ? 0 : distances[*side];
}

/* Passes over `count` launches of one lane, of which `index` is ready. */
static void skip(struct matcher *matcher, size_t side, uint32_t index, uint32_t count)
{
    for (; count; count--, index = matcher->sides[side].followers[index]) {
        struct ready_launch **link = &matcher->sides[side].ready;

        while (*link && (*link)->index != index)
            link = &(*link)->next;
        if (side)
            matcher->partners[index] = NO_LAUNCH;
        if (*link)
            advance(matcher, side, link);
    }
}

/* Pairs the second run's oldest launch. True if that skipped launches, which `pairing` shows. */
static bool force_pair(struct matcher *matcher, struct pairing *pairing)
{
    struct ready_launch **b = &matcher->sides[1].ready, **a = nearest(matcher, *b);
    uint32_t count = 0;
    size_t side = 0;

    *pairing = (struct pairing){.launches = {(*a)->index, (*b)->index}};
    if (strcmp(kernel_at(matcher, 0, (*a)->index), kernel_at(matcher, 1, (*b)->index)) != 0)
        count = launches_to_skip(matcher, *pairing, &side);
    if (count)
        skip(matcher, side, pairing->launches[side], count);
    else
        join(matcher, a, b);
    return count;
}

bool matcher_next(struct matcher *matcher, struct pairing *pairing)
{
    struct matcher_side *first = &matcher->sides[0], *second = &matcher->sides[1];

    for (; matcher->position < second->run->launches.count; matcher->position++) {
        uint32_t index = matcher->position;

        /* All older launches have been paired, so this one is the first of the ready ones. */
        while (second->ready && second->ready->index == index) {
            if (!first->ready) {
                *pairing = (struct pairing){.launches = {NO_LAUNCH, index}};
                skip(matcher, 1, index, 1);
                return true;
            }

            bool has_choice = first->ready->next || second->ready->next;

            if (!(has_choice && (join_equal(matcher, 1) || join_equal(matcher, 0))) &&
                force_pair(matcher, pairing))
                return true;
        }
        if (matcher->partners[index] && matcher->partners[index] != NO_LAUNCH) {
            *pairing = (struct pairing){.launches = {matcher->partners[index] - 1, index}};
            matcher->position++;
            return true;
        }
    }
    if (!first->ready)
        return false;
    *pairing = (struct pairing){.launches = {first->ready->index, NO_LAUNCH}};
    advance(matcher, 0, &first->ready);
    return true;
}

void matcher_free(struct matcher *matcher)
{
    for (size_t side = 0; side < 2; side++) {
        for (struct ready_launch *node = matcher->sides[side].ready, *next; node; node = next) {
            next = node->next;
            free(node->launch);
            free(node);
        }
        free(matcher->sides[side].followers);
    }
    free(matcher->pair.matches);
    free(matcher->partners);
    free(matcher);
}
