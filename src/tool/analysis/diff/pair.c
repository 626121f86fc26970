// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/pair.h"

#include "util/alloc.h"

static bool may_write(const struct launch_pair *pair, size_t index)
{
    return pair->launches[0]->arguments[index].writable &&
           pair->launches[1]->arguments[index].writable;
}

static bool overlap(const struct run_argument *a, const struct run_argument *b)
{
    return a->kind == ARGUMENT_MEMORY && b->kind == ARGUMENT_MEMORY && a->memory == b->memory &&
           a->view_offset < b->view_offset + b->bytes && b->view_offset < a->view_offset + a->bytes;
}

/* Whether the argument overlaps the earlier arguments differently in the two runs. */
static bool sharing_differs(struct launch_pair *pair, size_t i)
{
    const struct run_argument *a = pair->launches[0]->arguments, *b = pair->launches[1]->arguments;

    for (size_t j = 0; j < i && a[i].kind == ARGUMENT_MEMORY; j++) {
        bool in_a = overlap(&a[i], &a[j]), in_b = overlap(&b[i], &b[j]);

        if ((may_write(pair, i) || may_write(pair, j)) &&
            (in_a != in_b || (in_a && a[i].view_offset - a[j].view_offset !=
                                          b[i].view_offset - b[j].view_offset))) {
            pair->shares_with[0] = in_a ? j : WHOLE_LAUNCH;
            pair->shares_with[1] = in_b ? j : WHOLE_LAUNCH;
            return true;
        }
    }
    return false;
}

static bool shapes_differ(const struct run_argument *a, const struct run_argument *b)
{
    return a->kind != b->kind || a->bytes != b->bytes || a->offset != b->offset ||
           a->value.size != b->value.size ||
           ((a->kind != ARGUMENT_BYTES || a->is_text) && a->value.size &&
            memcmp(a->value.data, b->value.data, a->value.size) != 0);
}

static enum difference_kind compare_shapes(struct launch_pair *pair)
{
    const struct run_launch *a = pair->launches[0], *b = pair->launches[1];

    if (!a || !b)
        return DIFFERS_IN_PRESENCE;
    if (strcmp(a->kernel, b->kernel) != 0)
        return DIFFERS_IN_NAME;
    if (memcmp(&a->grid, &b->grid, sizeof a->grid) != 0)
        return DIFFERS_IN_GEOMETRY;
    if (a->count != b->count)
        return DIFFERS_IN_ARGUMENT;
    for (size_t i = 0; i < a->count; i++) {
        if (shapes_differ(&a->arguments[i], &b->arguments[i]) || sharing_differs(pair, i)) {
            pair->argument = i;
            return DIFFERS_IN_ARGUMENT;
        }
    }
    return DIFFERS_NOT;
}

static bool is_padding(void *layout, uint64_t offset, size_t size)
{
    (void)size;
    return layout_is_padding(layout, offset);
}

/* A run that loaded a binary may know less of the type than one that built the source. */
static enum contents_match compare_by_value(const struct contents_comparer *comparer,
                                            const struct run_argument *a,
                                            const struct run_argument *b, struct mismatch *mismatch)
{
    struct struct_layout layout = a->layout.count ? a->layout : b->layout;
    struct element element = a->element.scalar ? a->element : b->element;
    bool knows_padding = !element.scalar && layout.count && layout.size == a->value.size;
    const struct tolerance *tolerance = &comparer->tolerance;

    if (!a->value.size || memcmp(a->value.data, b->value.data, a->value.size) == 0)
        return CONTENTS_EQUAL;
    *mismatch = compare_values(&(struct comparison){.element = element,
                                                    .tolerance = {.relative = tolerance->relative,
                                                                  .absolute = tolerance->absolute,
                                                                  .ulp = tolerance->ulp},
                                                    .expected = a->value.data,
                                                    .actual = b->value.data,
                                                    .bytes = a->value.size,
                                                    .excuses = knows_padding ? is_padding : NULL,
                                                    .context = &layout});
    return !mismatch->count                  ? CONTENTS_EQUAL
           : element.scalar || knows_padding ? CONTENTS_DIFFER
                                             : CONTENTS_MAY_DIFFER;
}

static enum contents_match compare_result(const struct contents_comparer *comparer,
                                          const struct run_argument *a,
                                          const struct run_argument *b,
                                          struct argument_match *match)
{
    bool was_left_alone = run_argument_was_read_twice(a) && run_argument_was_read_twice(b) &&
                          !run_argument_was_changed(a) && !run_argument_was_changed(b);

    if (was_left_alone)
        return match->at[0] >= CONTENTS_INCOMPARABLE ? CONTENTS_EQUAL_WHERE_CHANGED : match->at[0];
    return comparer->compare(comparer->context, a, b, MOMENT_AFTER, &match->mismatches[1]);
}

static void note(struct launch_pair *pair, bool differs, enum difference_kind kind)
{
    if (differs && kind < pair->kind)
        pair->kind = kind;
}

void pair_compare(struct launch_pair *pair, const struct contents_comparer *comparer,
                  bool stops_early)
{
    const struct run_launch *a = pair->launches[0], *b = pair->launches[1];

    pair->argument = pair->shares_with[0] = pair->shares_with[1] = WHOLE_LAUNCH;
    pair->kind = compare_shapes(pair);
    pair->inputs_differ = pair->results_differ = pair->differs_in_shape = pair->kind != DIFFERS_NOT;
    if (pair->differs_in_shape)
        return;
    if (pair->capacity < a->count)
        pair->matches =
            xrealloc(pair->matches, (pair->capacity = a->count) * sizeof *pair->matches);
    for (size_t i = 0; i < a->count; i++) {
        const struct run_argument *first = &a->arguments[i], *second = &b->arguments[i];
        struct argument_match *match = &pair->matches[i];

        *match = (struct argument_match){.is_result = first->kind == ARGUMENT_MEMORY &&
                                                      (may_write(pair, i) ||
                                                       run_argument_was_changed(first) ||
                                                       run_argument_was_changed(second))};
        if (first->kind == ARGUMENT_BYTES)
            match->at[0] = compare_by_value(comparer, first, second, &match->mismatches[0]);
        note(pair, contents_differ(match->at[0]), DIFFERS_IN_ARGUMENT);
    }
    for (size_t i = 0; i < a->count && (!stops_early || pair->kind == DIFFERS_NOT); i++) {
        const struct run_argument *first = &a->arguments[i], *second = &b->arguments[i];
        struct argument_match *match = &pair->matches[i];

        if (first->kind != ARGUMENT_MEMORY)
            continue;
        match->at[0] = comparer->compare(comparer->context, first, second, MOMENT_BEFORE,
                                         &match->mismatches[0]);
        match->at[1] = !match->is_result            ? match->at[0]
                       : a->finished && b->finished ? compare_result(comparer, first, second, match)
                                                    : CONTENTS_UNREAD;
        pair->results_differ |= match->is_result && contents_differ(match->at[1]);
        pair->inputs_differ |= contents_differ(match->at[0]);
        note(pair, pair->inputs_differ, DIFFERS_IN_INPUT);
        note(pair, pair->results_differ, DIFFERS_IN_OUTPUT);
    }
    pair->results_differ |= a->finished != b->finished;
    note(pair, a->finished != b->finished, DIFFERS_IN_END);
}
