// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/evidence.h"

/* Errors up to either of these may be rounding. Native functions have about 11 good bits. */
#define ROUNDING_RELATIVE 1e-3
#define ROUNDING_ULP 4

bool launches_differ_in_code(const struct run_launch *a, const struct run_launch *b)
{
    return a->from_source == b->from_source && a->program != b->program;
}

bool pair_differs_in_source(const struct launch_pair *pair)
{
    return pair->launches[0]->from_source &&
           launches_differ_in_code(pair->launches[0], pair->launches[1]);
}

bool pair_shows_all_results(const struct launch_pair *pair)
{
    const struct run_launch *launch = pair->launches[1];
    bool has_result = false;

    for (size_t i = 0; i < launch->count; i++) {
        const struct argument_match *match = &pair->matches[i];

        if (match->is_result &&
            (match->at[1] == CONTENTS_UNREAD || match->at[1] == CONTENTS_MAY_DIFFER_IN_POINTERS))
            return false;
        if (launch->arguments[i].kind == ARGUMENT_POINTER && launch->arguments[i].writable)
            return false;
        has_result |= match->is_result;
    }
    return has_result && !launch->may_reach_further;
}

size_t pair_surest_result(const struct launch_pair *pair)
{
    size_t surest = WHOLE_LAUNCH;

    for (size_t i = 0; i < pair->launches[1]->count; i++) {
        const struct argument_match *match = &pair->matches[i];

        if (match->is_result && match->at[1] >= CONTENTS_INCOMPARABLE &&
            (surest == WHOLE_LAUNCH || match->at[1] > pair->matches[surest].at[1]))
            surest = i;
    }
    return surest;
}

size_t pair_doubtful_input(const struct launch_pair *pair)
{
    const struct run_launch *launch = pair->launches[1];
    size_t found = WHOLE_LAUNCH;

    /* What a kernel is about to overwrite is the less likely cause. */
    for (size_t i = 0; i < launch->count; i++)
        if (pair->matches[i].at[0] != CONTENTS_EQUAL && launch->arguments[i].readable &&
            (found == WHOLE_LAUNCH ||
             (pair->matches[found].is_result && !pair->matches[i].is_result)))
            found = i;
    return found;
}

static const char *doubt_about(const struct launch_pair *pair, size_t index, size_t when)
{
    const struct run_argument *a = &pair->launches[0]->arguments[index],
                              *b = &pair->launches[1]->arguments[index];
    const struct run_contents *first = &a->at[when], *second = &b->at[when];
    const struct argument_match *match = &pair->matches[index];

    switch (match->at[when]) {
    case CONTENTS_UNREAD:
        if (first->present && second->present)
            return unread_reason(first->result != SNAPSHOT_TAKEN ? first->result : second->result);
        return first->present || second->present ? "one run has no record of its contents" : NULL;
    case CONTENTS_MAY_DIFFER_IN_POINTERS:
        return "it differs, perhaps only in pointers to memory that was not captured";
    case CONTENTS_INCOMPARABLE:
        return a->has_padding != b->has_padding
                   ? "only one run knew where its padding is, so the digests cannot be compared"
                   : "it is not fully written, and the digests cannot show whether it differs "
                     "where it is";
    case CONTENTS_EQUAL_WHERE_WRITTEN:
        if (first->is_unseen || second->is_unseen)
            return "it differs, and is either uninitialised or filled by something that is no "
                   "operator";
        if (first->may_be_undefined || second->may_be_undefined)
            return "it differs, perhaps only where it was never written";
        return when || !match->is_result
                   ? "it is not fully written, and differs only where it is not"
                   : NULL;
    case CONTENTS_MAY_DIFFER:
        return "it differs before the launch, perhaps only where it was never written; the results "
               "do not";
    default:
        return NULL;
    }
}

bool pair_may_hide_difference(const struct launch_pair *pair)
{
    for (size_t i = 0; i < pair->launches[1]->count; i++)
        if (pair->matches[i].is_result && pair->matches[i].at[1] == CONTENTS_EQUAL_WHERE_WRITTEN &&
            (pair->launches[0]->arguments[i].at[1].is_unseen ||
             pair->launches[1]->arguments[i].at[1].is_unseen))
            return true;
    return false;
}

void pair_add_doubts(const struct launch_pair *pair, struct caveats *doubts)
{
    const struct run_launch *launch = pair->launches[1];

    for (size_t i = 0; i < launch->count; i++) {
        if (launch->arguments[i].kind != ARGUMENT_MEMORY)
            continue;

        const char *before = doubt_about(pair, i, 0),
                   *after = pair->matches[i].is_result && launch->finished ? doubt_about(pair, i, 1)
                                                                           : NULL;

        if (before)
            caveats_add(doubts, launch->kernel, launch->number, launch->arguments[i].name, before);
        if (after && after != before)
            caveats_add(doubts, launch->kernel, launch->number, launch->arguments[i].name, after);
    }
}

bool argument_may_hold_reals(const struct run_argument *argument)
{
    enum scalar_type scalar = argument->element.scalar;

    if (argument->kind == ARGUMENT_MEMORY)
        return scalar <= SCALAR_U8 || scalar_is_real(scalar);
    return argument->kind == ARGUMENT_BYTES && (scalar == SCALAR_UNKNOWN || scalar_is_real(scalar));
}

bool launch_may_round(const struct run_launch *launch)
{
    for (size_t i = 0; i < launch->count; i++)
        if (argument_may_hold_reals(&launch->arguments[i]))
            return true;
    return false;
}

bool mismatch_may_be_rounding(const struct mismatch *mismatch)
{
    enum scalar_type scalar = mismatch->element.scalar;

    return !mismatch->count || scalar == SCALAR_UNKNOWN ||
           mismatch->worst_relative <= ROUNDING_RELATIVE ||
           (scalar_is_real(scalar) ? mismatch->worst_ulp <= ROUNDING_ULP
                                   : mismatch->worst_error <= 1);
}
