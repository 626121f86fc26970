// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/difference.h"

#include "util/alloc.h"

#include <stdlib.h>

#define OUT_OF_ORDER_REACH 128 /* how far launches may pass each other in such a queue */
#define MAX_CANDIDATES 1024    /* of the ready launches of each run, the oldest so many */
#define PATIENCE 4096          /* matches of later launches, before the oldest is given up */

struct node {
    const struct run_launch *launch;
    uint64_t key;          /* equal in launches that may be alike */
    struct node *follower; /* becomes ready when this one is matched */
    struct node *next;     /* among the ready */
};

struct side {
    struct node *nodes, *ready;
};

struct matcher {
    const struct judge *judge;
    struct side sides[2];
    struct map unlike; /* pairs that have been compared in vain */
};

static bool values_differ(const struct judge *judge, const struct run_argument *a,
                          const struct run_argument *b, struct difference *found)
{
    if (a->kind != b->kind || a->bytes != b->bytes || a->offset != b->offset ||
        a->value.size != b->value.size)
        return true;

    struct element element = a->kind == ARGUMENT_BYTES ? a->element : element_named("", 0);

    found->mismatch = compare_values(&(struct comparison){element, judge->tolerance, a->value.data,
                                                          b->value.data, a->value.size});
    /* A struct may differ in its padding alone. */
    found->uncertain =
        found->mismatch.count && a->kind == ARGUMENT_BYTES && element.scalar == SCALAR_UNKNOWN;
    return found->mismatch.count;
}

static bool overlap(const struct run_argument *a, const struct run_argument *b)
{
    return a->kind == ARGUMENT_MEMORY && b->kind == ARGUMENT_MEMORY &&
           (a->writable || b->writable) && a->memory == b->memory &&
           a->place < b->place + b->bytes && b->place < a->place + a->bytes;
}

/* With which earlier arguments it shares memory is a part of what an argument is. */
static bool sharing_differs(struct difference *found)
{
    const struct run_argument *a = found->launches[0]->arguments,
                              *b = found->launches[1]->arguments;

    for (size_t i = found->argument, j = 0; j < i; j++) {
        bool in_a = overlap(&a[i], &a[j]), in_b = overlap(&b[i], &b[j]);

        if (in_a != in_b || (in_a && a[i].place - a[j].place != b[i].place - b[j].place)) {
            found->shares_with[0] = in_a ? j : WHOLE_LAUNCH;
            found->shares_with[1] = in_b ? j : WHOLE_LAUNCH;
            return true;
        }
    }
    return false;
}

static const char *doubt_about(const struct run_argument *a, const struct run_argument *b,
                               enum moment when, enum likeness likeness)
{
    const struct run_contents *first = &a->at[when == MOMENT_AFTER],
                              *second = &b->at[when == MOMENT_AFTER];

    if (likeness == LIKE_UNREAD && first->present && second->present)
        return unread_reason(first->result != SNAPSHOT_TAKEN ? first->result : second->result);
    if (likeness == LIKE_UNREAD)
        return first->present || second->present ? "one run has no record of its contents" : NULL;
    if (likeness == LIKE_BUT_POINTERS)
        return "it differs, perhaps only in pointers to memory that was not captured";
    /* What a kernel is about to overwrite is of no interest. */
    if (when == MOMENT_BEFORE && a->writable)
        return NULL;
    return likeness == LIKE_IF_WRITTEN ? "it is not fully written, and differs only where it is not"
                                       : NULL;
}

static bool is_unchanged(const struct run_argument *argument)
{
    return argument->at[0].digest == argument->at[1].digest;
}

/* Each doubt goes to `doubts`, unless that is NULL. */
static bool contents_differ(const struct judge *judge, enum moment when, struct difference *found,
                            struct caveats *doubts)
{
    const struct run_launch *a = found->launches[0], *b = found->launches[1];
    struct difference perhaps = {.argument = WHOLE_LAUNCH};

    for (size_t i = 0; i < a->count; i++) {
        const struct run_argument *first = &a->arguments[i], *second = &b->arguments[i];

        /* A const buffer that differed before will differ after. */
        if (first->kind != ARGUMENT_MEMORY || (when == MOMENT_AFTER && !first->writable &&
                                               is_unchanged(first) && is_unchanged(second)))
            continue;
        found->mismatch = (struct mismatch){0};
        found->argument = i;

        enum likeness likeness =
            judge->compare(judge->context, first, second, when, &found->mismatch);
        const char *doubt = doubt_about(first, second, when, likeness);

        if (likeness == UNLIKE)
            return true;
        if (likeness == UNLIKE_PERHAPS && perhaps.argument == WHOLE_LAUNCH)
            perhaps = *found;
        if (when == MOMENT_BEFORE && likeness != LIKE_SAME &&
            (doubt || found->doubtful_input == WHOLE_LAUNCH))
            found->doubtful_input = i;
        if (doubt && doubts && (when == MOMENT_BEFORE || first->writable))
            caveats_add(doubts, b->kernel, b->number, second->name, doubt);
    }
    found->argument = perhaps.argument;
    found->mismatch = perhaps.mismatch;
    found->uncertain = perhaps.argument != WHOLE_LAUNCH;
    return found->uncertain;
}

static enum difference_kind first_unlike(const struct judge *judge, struct difference *found,
                                         struct caveats *doubts)
{
    const struct run_launch *a = found->launches[0], *b = found->launches[1];

    if (strcmp(a->kernel, b->kernel) != 0)
        return DIFFERS_IN_NAME;
    if (memcmp(&a->grid, &b->grid, sizeof a->grid) != 0)
        return DIFFERS_IN_GEOMETRY;
    if (a->count != b->count)
        return DIFFERS_IN_ARGUMENT;
    for (found->argument = 0; found->argument < a->count; found->argument++)
        if (values_differ(judge, &a->arguments[found->argument], &b->arguments[found->argument],
                          found) ||
            sharing_differs(found))
            return DIFFERS_IN_ARGUMENT;
    bool fed_otherwise = contents_differ(judge, MOMENT_BEFORE, found, doubts);
    struct difference input = *found;

    if (fed_otherwise && !input.uncertain)
        return DIFFERS_IN_INPUT;

    enum difference_kind kind = a->finished != b->finished ? DIFFERS_IN_END
                                : a->finished && contents_differ(judge, MOMENT_AFTER, found, doubts)
                                    ? DIFFERS_IN_OUTPUT
                                    : DIFFERS_NOT;

    if (kind == DIFFERS_NOT && fed_otherwise && doubts)
        caveats_add(doubts, b->kernel, b->number, b->arguments[input.argument].name,
                    "it differs before the launch, perhaps only where it was never written; "
                    "the results do not");
    if (kind == DIFFERS_NOT || !fed_otherwise)
        return kind;
    *found = input;
    return DIFFERS_IN_INPUT;
}

static struct difference compare_launches(const struct judge *judge, const struct node *a,
                                          const struct node *b, struct caveats *doubts)
{
    struct difference found = {.launches = {a->launch, b->launch},
                               .shares_with = {WHOLE_LAUNCH, WHOLE_LAUNCH},
                               .argument = WHOLE_LAUNCH,
                               .doubtful_input = WHOLE_LAUNCH};

    found.kind = first_unlike(judge, &found, doubts);
    return found;
}

static int by_order(const void *first, const void *second)
{
    const struct run_launch *a = first, *b = second;

    return (a->order > b->order) - (a->order < b->order);
}

/* An out-of-order queue is dealt out into many lanes. */
static void prepare_side(struct side *side, struct run *run)
{
    struct map last = {0}, dealt = {0};
    struct node **end = &side->ready;

    if (run->count)
        qsort(run->launches, run->count, sizeof *run->launches, by_order);
    side->nodes = xzalloc((run->count + 1) * sizeof *side->nodes);
    for (size_t i = 0; i < run->count; i++) {
        const struct run_launch *launch = &run->launches[i];
        uintptr_t turn = launch->out_of_order
                             ? (uintptr_t)map_get(&dealt, launch->lane) % OUT_OF_ORDER_REACH + 1
                             : 0;
        uint64_t lane = hash_number(launch->lane, turn);
        struct node *node = &side->nodes[i], *before = map_get(&last, lane);

        *node = (struct node){launch, hash_bytes(hash_string(HASH_START, launch->kernel),
                                                 &launch->grid, sizeof launch->grid)};
        map_set(&dealt, launch->lane, (void *)turn);
        map_set(&last, lane, node);
        if (before) {
            before->follower = node;
        } else {
            *end = node;
            end = &node->next;
        }
    }
    map_free(&last, NULL);
    map_free(&dealt, NULL);
}

static void take_out(struct node **link)
{
    struct node *follower = (*link)->follower;

    *link = (*link)->next;
    if (!follower)
        return;
    while (*link && *link < follower)
        link = &(*link)->next;
    follower->next = *link;
    *link = follower;
}

/* Its doubts count only once a pair has turned out alike, and most pairs have none. */
static bool try_pair(struct matcher *matcher, const struct node *a, const struct node *b,
                     struct caveats *doubts)
{
    uint64_t pair =
        (uint64_t)(a - matcher->sides[0].nodes) << 32 | (uint64_t)(b - matcher->sides[1].nodes);
    struct caveats own = {0};

    if (a->key != b->key || map_get(&matcher->unlike, pair))
        return false;

    enum difference_kind kind = compare_launches(matcher->judge, a, b, &own).kind;

    if (kind > DIFFERS_IN_ARGUMENT && kind != DIFFERS_NOT)
        map_set(&matcher->unlike, pair, matcher);
    for (size_t i = 0; kind == DIFFERS_NOT && i < own.count; i++)
        caveats_add(doubts, own.entries[i]->kernel, own.entries[i]->first_launch,
                    own.entries[i]->argument, own.entries[i]->reason);
    caveats_free(&own);
    return kind == DIFFERS_NOT;
}

static bool match_one(struct matcher *matcher, struct caveats *doubts)
{
    struct node **a = &matcher->sides[0].ready;

    for (size_t i = 0; *a && i < MAX_CANDIDATES; a = &(*a)->next, i++) {
        struct node **b = &matcher->sides[1].ready;

        for (size_t j = 0; *b && j < MAX_CANDIDATES; b = &(*b)->next, j++) {
            if (try_pair(matcher, *a, *b, doubts)) {
                take_out(a);
                take_out(b);
                return true;
            }
        }
    }
    return false;
}

/* A consumer cannot end before its producer, so the launch that ended first is the cause. */
static const struct node *earliest(const struct side *side)
{
    const struct node *best = side->ready;

    for (const struct node *node = best; node; node = node->next)
        if (node->launch->end < best->launch->end)
            best = node;
    return best;
}

/* The ready launch of the other run that is most like `node`, which is of run number `side`. */
static struct difference nearest(const struct matcher *matcher, const struct node *node, int side)
{
    struct difference best = {DIFFERS_IN_PRESENCE, .argument = WHOLE_LAUNCH,
                              .doubtful_input = WHOLE_LAUNCH};
    const struct node *other = matcher->sides[!side].ready;

    best.launches[side] = node->launch;
    for (size_t i = 0; other && i < MAX_CANDIDATES; other = other->next, i++) {
        struct difference found =
            compare_launches(matcher->judge, side ? other : node, side ? node : other, NULL);

        if (found.kind != DIFFERS_NOT &&
            (found.kind > best.kind ||
             (found.kind == best.kind && other->launch->number == node->launch->number)))
            best = found;
    }
    return best;
}

struct difference runs_compare(struct run runs[static 2], const struct judge *judge)
{
    struct matcher matcher = {judge};
    struct difference result = {DIFFERS_NOT};
    struct side *sides = matcher.sides;
    struct caveats doubts = {0};
    uint64_t matched = 0;

    prepare_side(&sides[0], &runs[0]);
    prepare_side(&sides[1], &runs[1]);
    for (size_t waited = 0; waited < PATIENCE; matched++) {
        const struct node *oldest[] = {sides[0].ready, sides[1].ready};

        if (!match_one(&matcher, &doubts))
            break;
        waited = sides[0].ready == oldest[0] && sides[1].ready == oldest[1] ? waited + 1 : 0;
    }
    if (sides[0].ready || sides[1].ready)
        result =
            nearest(&matcher, earliest(&sides[sides[1].ready != NULL]), sides[1].ready != NULL);
    if (result.kind == DIFFERS_IN_PRESENCE && judge->incomplete)
        result.kind = DIFFERS_NOT;
    result.incomplete = judge->incomplete;
    result.matched = matched;
    result.doubts = doubts;
    free(sides[0].nodes);
    free(sides[1].nodes);
    map_free(&matcher.unlike, NULL);
    return result;
}

void run_launch_free(struct run_launch *launch)
{
    for (size_t i = 0; i < launch->count; i++)
        free((void *)launch->arguments[i].value.data);
    free(launch->arguments);
}

void run_free(struct run *run)
{
    for (size_t i = 0; i < run->count; i++)
        run_launch_free(&run->launches[i]);
    free(run->launches);
}
