// SPDX-License-Identifier: MIT
/* Compares a launch of one run with a launch of the other. */
#pragma once

#include "tool/analysis/diff/run.h"
#include "tool/reader/compare.h"

enum contents_match {
    CONTENTS_EQUAL,
    CONTENTS_EQUAL_WHERE_WRITTEN, /* they differ only in memory not known to be written */
    CONTENTS_EQUAL_WHERE_CHANGED, /* they differ only where the launch left them as they were */
    CONTENTS_EQUAL_IN_ARRAY, /* they differ only in what seem to be other arrays of the allocation
                              */
    CONTENTS_UNREAD,
    CONTENTS_MAY_DIFFER_IN_POINTERS, /* they differ, perhaps only in addresses */
    CONTENTS_INCOMPARABLE,           /* their digests differ, as those of equal runs often do */
    CONTENTS_MAY_DIFFER,             /* they differ, perhaps only in unwritten memory */
    CONTENTS_DIFFER,
};

struct contents_comparer {
    /* Compares one argument's memory in the two runs. Sets `mismatch` if it has the values. */
    enum contents_match (*compare)(void *context, const struct run_argument *a,
                                   const struct run_argument *b, enum moment when,
                                   struct mismatch *mismatch);
    void *context;
    struct tolerance tolerance; /* for floating-point arguments that are passed by value */
};

/* In the order in which they are looked for. */
enum difference_kind {
    DIFFERS_IN_PRESENCE,
    DIFFERS_IN_NAME,
    DIFFERS_IN_GEOMETRY,
    DIFFERS_IN_ARGUMENT,
    DIFFERS_IN_INPUT,
    DIFFERS_IN_END,
    DIFFERS_IN_OUTPUT,
    DIFFERS_IN_READ, /* not of a launch: what the host read after it */
    DIFFERS_NOT,
};

#define WHOLE_LAUNCH SIZE_MAX /* in place of an argument's index */

struct argument_match {
    /* Before and after the launch. An argument that is passed by value has only the first. */
    enum contents_match at[2];
    struct mismatch mismatches[2];
    bool is_result; /* the kernel may write it, or changed it */
};

/* Start with all zero, and free `matches`. One struct can be used for many comparisons. */
struct launch_pair {
    const struct run_launch *launches[2]; /* set by the caller; one may be NULL */
    enum difference_kind kind;            /* the first that applies */

    /*
     * The host did something else: the launches differ in presence, name or geometry, or in the
     * kind, size or overlap of `argument`. Then there are no `matches`.
     */
    bool differs_in_shape;
    size_t argument;
    size_t shares_with[2]; /* in each run, the argument that `argument` overlaps */

    struct argument_match *matches; /* one for each argument */
    size_t capacity;
    bool inputs_differ, results_differ; /* in memory; a launch that did not end counts too */
};

/* With `stops_early`, only `kind` is valid afterwards. */
void pair_compare(struct launch_pair *pair, const struct contents_comparer *comparer,
                  bool stops_early);

static inline bool contents_differ(enum contents_match match)
{
    return match >= CONTENTS_MAY_DIFFER;
}
