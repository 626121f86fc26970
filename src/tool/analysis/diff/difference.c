// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/difference.h"

#include "shared/settings/selection.h"
#include "util/alloc.h"
#include "util/string_map.h"

#include <stdlib.h>

#define OUT_OF_ORDER_REACH 128 /* how far launches may overtake in an out-of-order queue */
#define MAX_CANDIDATES 1024    /* only so many of the oldest ready launches are tried */
#define MAX_OVERTAKES 4096     /* later launches may be matched so often before the oldest */

struct launch_node {
    const struct run_launch *launch;
    uint64_t key;                 /* a hash of the kernel and the grid, to skip most pairs */
    struct launch_node *follower; /* becomes ready when this one is matched */
    struct launch_node *next;     /* in the list of ready launches */
};

struct matcher_side {
    struct launch_node *nodes, *ready;
};

struct matcher {
    const struct contents_comparer *comparer;
    struct matcher_side sides[2];
    struct map mismatched; /* pairs of launches whose contents differ */
};

static bool values_differ(const struct contents_comparer *comparer, const struct run_argument *a,
                          const struct run_argument *b, struct difference *found)
{
    if (a->kind != b->kind || a->bytes != b->bytes || a->offset != b->offset ||
        a->value.size != b->value.size)
        return true;

    struct element element = a->kind == ARGUMENT_BYTES ? a->element : element_named("", 0);

    found->mismatch = compare_values(&(struct comparison){.element = element,
                                                          .tolerance = comparer->tolerance,
                                                          .expected = a->value.data,
                                                          .actual = b->value.data,
                                                          .bytes = a->value.size});
    /* A struct may differ in its padding alone. */
    found->uncertain =
        found->mismatch.count && a->kind == ARGUMENT_BYTES && element.scalar == SCALAR_UNKNOWN;
    return found->mismatch.count;
}

static bool overlap(const struct run_argument *a, const struct run_argument *b)
{
    return a->kind == ARGUMENT_MEMORY && b->kind == ARGUMENT_MEMORY &&
           (a->writable || b->writable) && a->memory == b->memory &&
           a->view_offset < b->view_offset + b->bytes && b->view_offset < a->view_offset + a->bytes;
}

/* Whether the argument overlaps the earlier arguments differently in the two runs. */
static bool sharing_differs(struct difference *found)
{
    const struct run_argument *a = found->launches[0]->arguments,
                              *b = found->launches[1]->arguments;

    for (size_t i = found->argument, j = 0; j < i; j++) {
        bool in_a = overlap(&a[i], &a[j]), in_b = overlap(&b[i], &b[j]);

        if (in_a != in_b ||
            (in_a && a[i].view_offset - a[j].view_offset != b[i].view_offset - b[j].view_offset)) {
            found->shares_with[0] = in_a ? j : WHOLE_LAUNCH;
            found->shares_with[1] = in_b ? j : WHOLE_LAUNCH;
            return true;
        }
    }
    return false;
}

static const char *doubt_about(const struct run_argument *a, const struct run_argument *b,
                               enum moment when, enum contents_match match)
{
    const struct run_contents *first = &a->at[when == MOMENT_AFTER],
                              *second = &b->at[when == MOMENT_AFTER];

    if (match == CONTENTS_UNREAD && first->present && second->present)
        return unread_reason(first->result != SNAPSHOT_TAKEN ? first->result : second->result);
    if (match == CONTENTS_UNREAD)
        return first->present || second->present ? "one run has no record of its contents" : NULL;
    if (match == CONTENTS_MAY_DIFFER_IN_POINTERS)
        return "it differs, perhaps only in pointers to memory that was not captured";
    /* What a kernel is about to overwrite is of no interest. */
    if (when == MOMENT_BEFORE && a->writable)
        return NULL;
    return match == CONTENTS_EQUAL_WHERE_WRITTEN
               ? "it is not fully written, and differs only where it is not"
               : NULL;
}

static bool is_unchanged(const struct run_argument *argument)
{
    return argument->at[0].digest == argument->at[1].digest;
}

/* Whatever could not be compared is noted in `doubts`, unless that is NULL. */
static bool contents_differ(const struct contents_comparer *comparer, enum moment when,
                            struct difference *found, struct caveats *doubts)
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

        enum contents_match match =
            comparer->compare(comparer->context, first, second, when, &found->mismatch);
        const char *doubt = doubt_about(first, second, when, match);

        if (match == CONTENTS_DIFFER)
            return true;
        if (match == CONTENTS_MAY_DIFFER && perhaps.argument == WHOLE_LAUNCH)
            perhaps = *found;
        if (when == MOMENT_BEFORE && match != CONTENTS_EQUAL &&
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

static enum difference_kind first_difference(const struct contents_comparer *comparer,
                                             struct difference *found, struct caveats *doubts)
{
    const struct run_launch *a = found->launches[0], *b = found->launches[1];

    if (strcmp(a->kernel, b->kernel) != 0)
        return DIFFERS_IN_NAME;
    if (memcmp(&a->grid, &b->grid, sizeof a->grid) != 0)
        return DIFFERS_IN_GEOMETRY;
    if (a->count != b->count)
        return DIFFERS_IN_ARGUMENT;
    for (found->argument = 0; found->argument < a->count; found->argument++)
        if (values_differ(comparer, &a->arguments[found->argument], &b->arguments[found->argument],
                          found) ||
            sharing_differs(found))
            return DIFFERS_IN_ARGUMENT;
    bool input_differs = contents_differ(comparer, MOMENT_BEFORE, found, doubts);
    struct difference input = *found;

    if (input_differs && !input.uncertain)
        return DIFFERS_IN_INPUT;

    enum difference_kind kind =
        a->finished != b->finished                                              ? DIFFERS_IN_END
        : a->finished && contents_differ(comparer, MOMENT_AFTER, found, doubts) ? DIFFERS_IN_OUTPUT
                                                                                : DIFFERS_NOT;

    if (kind == DIFFERS_NOT && input_differs && doubts)
        caveats_add(doubts, b->kernel, b->number, b->arguments[input.argument].name,
                    "it differs before the launch, perhaps only where it was never written; "
                    "the results do not");
    if (kind == DIFFERS_NOT || !input_differs)
        return kind;
    *found = input;
    return DIFFERS_IN_INPUT;
}

static struct difference compare_launches(const struct contents_comparer *comparer,
                                          const struct launch_node *a, const struct launch_node *b,
                                          struct caveats *doubts)
{
    struct difference found = {.launches = {a->launch, b->launch},
                               .shares_with = {WHOLE_LAUNCH, WHOLE_LAUNCH},
                               .argument = WHOLE_LAUNCH,
                               .doubtful_input = WHOLE_LAUNCH};

    found.kind = first_difference(comparer, &found, doubts);
    return found;
}

static int by_order(const void *first, const void *second)
{
    const struct run_launch *a = first, *b = second;

    return (a->order > b->order) - (a->order < b->order);
}

/* Links the launches into lanes. An out-of-order queue's launches go to many lanes in turn. */
static void prepare_side(struct matcher_side *side, struct compared_run *run)
{
    struct map last = {0}, last_turn = {0};
    struct launch_node **end = &side->ready;

    if (run->count)
        qsort(run->launches, run->count, sizeof *run->launches, by_order);
    side->nodes = xzalloc((run->count + 1) * sizeof *side->nodes);
    for (size_t i = 0; i < run->count; i++) {
        const struct run_launch *launch = &run->launches[i];
        uintptr_t turn = launch->out_of_order
                             ? (uintptr_t)map_get(&last_turn, launch->lane) % OUT_OF_ORDER_REACH + 1
                             : 0;
        uint64_t lane = hash_number(launch->lane, turn);
        struct launch_node *node = &side->nodes[i], *before = map_get(&last, lane);

        *node = (struct launch_node){.launch = launch,
                                     .key = hash_bytes(hash_string(HASH_START, launch->kernel),
                                                       &launch->grid, sizeof launch->grid)};
        map_set(&last_turn, launch->lane, (void *)turn);
        map_set(&last, lane, node);
        if (before) {
            before->follower = node;
        } else {
            *end = node;
            end = &node->next;
        }
    }
    map_free(&last, NULL);
    map_free(&last_turn, NULL);
}

static void take_out(struct launch_node **link)
{
    struct launch_node *follower = (*link)->follower;

    *link = (*link)->next;
    if (!follower)
        return;
    while (*link && *link < follower)
        link = &(*link)->next;
    follower->next = *link;
    *link = follower;
}

/* Whether the launches match. Only then is what could not be compared added to `doubts`. */
static bool try_pair(struct matcher *matcher, const struct launch_node *a,
                     const struct launch_node *b, struct caveats *doubts)
{
    uint64_t pair =
        (uint64_t)(a - matcher->sides[0].nodes) << 32 | (uint64_t)(b - matcher->sides[1].nodes);
    struct caveats own = {0};

    if (a->key != b->key || map_get(&matcher->mismatched, pair))
        return false;

    enum difference_kind kind = compare_launches(matcher->comparer, a, b, &own).kind;

    if (kind > DIFFERS_IN_ARGUMENT && kind != DIFFERS_NOT)
        map_set(&matcher->mismatched, pair, matcher);
    for (size_t i = 0; kind == DIFFERS_NOT && i < own.count; i++)
        caveats_add(doubts, own.entries[i]->kernel, own.entries[i]->first_launch,
                    own.entries[i]->argument, own.entries[i]->reason);
    caveats_free(&own);
    return kind == DIFFERS_NOT;
}

static bool match_one(struct matcher *matcher, struct caveats *doubts)
{
    struct launch_node **a = &matcher->sides[0].ready;

    for (size_t i = 0; *a && i < MAX_CANDIDATES; a = &(*a)->next, i++) {
        struct launch_node **b = &matcher->sides[1].ready;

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
static const struct launch_node *earliest(const struct matcher_side *side)
{
    const struct launch_node *best = side->ready;

    for (const struct launch_node *node = best; node; node = node->next)
        if (node->launch->end < best->launch->end)
            best = node;
    return best;
}

/* The ready launch of the other run that is most like `node`, which is of run number `side`. */
static struct difference nearest(const struct matcher *matcher, const struct launch_node *node,
                                 int side)
{
    struct difference best = {
        .kind = DIFFERS_IN_PRESENCE, .argument = WHOLE_LAUNCH, .doubtful_input = WHOLE_LAUNCH};
    const struct launch_node *other = matcher->sides[!side].ready;

    best.launches[side] = node->launch;
    for (size_t i = 0; other && i < MAX_CANDIDATES; other = other->next, i++) {
        struct difference found =
            compare_launches(matcher->comparer, side ? other : node, side ? node : other, NULL);

        if (found.kind != DIFFERS_NOT &&
            (found.kind > best.kind ||
             (found.kind == best.kind && other->launch->number == node->launch->number)))
            best = found;
    }
    return best;
}

struct difference runs_compare(struct compared_run runs[static 2],
                               const struct contents_comparer *comparer)
{
    struct matcher matcher = {.comparer = comparer};
    struct difference result = {.kind = DIFFERS_NOT};
    struct matcher_side *sides = matcher.sides;
    struct caveats doubts = {0};
    uint64_t matched = 0;

    prepare_side(&sides[0], &runs[0]);
    prepare_side(&sides[1], &runs[1]);
    for (size_t waited = 0; waited < MAX_OVERTAKES; matched++) {
        const struct launch_node *oldest[] = {sides[0].ready, sides[1].ready};

        if (!match_one(&matcher, &doubts))
            break;
        waited = sides[0].ready == oldest[0] && sides[1].ready == oldest[1] ? waited + 1 : 0;
    }
    if (sides[0].ready || sides[1].ready)
        result =
            nearest(&matcher, earliest(&sides[sides[1].ready != NULL]), sides[1].ready != NULL);
    if (result.kind == DIFFERS_IN_PRESENCE && comparer->incomplete)
        result.kind = DIFFERS_NOT;
    result.incomplete = comparer->incomplete;
    result.matched = matched;
    result.doubts = doubts;
    free(sides[0].nodes);
    free(sides[1].nodes);
    map_free(&matcher.mismatched, NULL);
    return result;
}

static void run_launch_free(struct run_launch *launch)
{
    for (size_t i = 0; i < launch->count; i++)
        free((void *)launch->arguments[i].value.data);
    free(launch->arguments);
}

void run_free(struct compared_run *run)
{
    for (size_t i = 0; i < run->count; i++)
        run_launch_free(&run->launches[i]);
    free(run->launches);
}

/* The launches of one kernel in a run. */
struct launch_numbers {
    struct map all;
    uint64_t highest;
};

static void free_numbers(void *numbers)
{
    map_free(&((struct launch_numbers *)numbers)->all, NULL);
    free(numbers);
}

static void index_launches(const struct compared_run *run, struct string_map *kernels)
{
    for (size_t i = 0; i < run->count; i++) {
        const struct run_launch *launch = &run->launches[i];
        struct launch_numbers *numbers = string_map_get(kernels, launch->kernel);

        if (!numbers)
            string_map_set(kernels, launch->kernel, numbers = xzalloc(sizeof *numbers));
        map_set(&numbers->all, launch->number, numbers);
        numbers->highest = max_u64(numbers->highest, launch->number);
    }
}

static bool holds(const struct string_map *kernels, const struct run_launch *launch)
{
    const struct launch_numbers *numbers = string_map_get(kernels, launch->kernel);

    return numbers && map_get(&numbers->all, launch->number);
}

static size_t trim(struct compared_run *run, const struct compared_run *other,
                   const struct string_map *others)
{
    uint64_t start = other->lacks_start ? UINT64_MAX : 0;
    size_t kept = 0, count = run->count;

    for (size_t i = 0; i < count; i++)
        if (holds(others, &run->launches[i]))
            start = min_u64(start, run->launches[i].order);
    for (size_t i = 0; i < count; i++) {
        struct run_launch *launch = &run->launches[i];
        const struct launch_numbers *numbers = string_map_get(others, launch->kernel);

        if (holds(others, launch) ||
            (launch->order >= start &&
             selection_has_launch(&other->selection, launch->kernel, launch->number) &&
             launch->number > (numbers ? numbers->highest : 0)))
            run->launches[kept++] = *launch;
        else
            run_launch_free(launch);
    }
    run->count = kept;
    return count - kept;
}

void runs_keep_overlap(struct compared_run runs[static 2], size_t removed[static 2])
{
    struct string_map kernels[2] = {0};

    index_launches(&runs[0], &kernels[0]);
    index_launches(&runs[1], &kernels[1]);
    for (size_t side = 0; side < 2; side++) {
        removed[side] = trim(&runs[side], &runs[!side], &kernels[!side]);
        string_map_free(&kernels[!side], free_numbers);
    }
}
