// SPDX-License-Identifier: MIT
/*
 * Finds the differences between two runs, and follows each through the second run's memory to see
 * whether it has an effect.
 *
 * A difference begins at a launch: in what the host gave it, or in the results that it made of
 * equal inputs. If the launch's results are equal, the difference ends there. Otherwise the results
 * are stained (stains.h), until a later launch or the host uses them, or they are overwritten.
 * The host's reads are compared too (readings.h), for the differences that no launch shows.
 */
#pragma once

#include "tool/analysis/diff/matcher.h"
#include "tool/format/caveats.h"
#include "tool/output/printer.h"

/* Where a difference begins. */
struct difference {
    enum difference_kind kind;
    struct pairing pairing;
    size_t argument;       /* or WHOLE_LAUNCH */
    size_t shares_with[2]; /* in each run, the argument that `argument` overlaps */
    size_t doubtful_input; /* an argument that may have differed before the launch */
    struct mismatch mismatch;
    uint64_t sequence;    /* orders the differences */
    uint64_t matched;     /* the launches with equal results before it */
    uint32_t writer_site; /* of the transfer that last wrote an input; or 0 */
    bool doubt_is_beyond; /* `doubtful_input` differs only past the likely end of its array */
    bool uncertain;       /* it may be padding, or memory that was never written */
    bool after_rounding;  /* rounding had already reached the host, or this launch */
    bool may_be_kept;     /* the launch may only have left the input's difference in place */
};

enum difference_effect {
    EFFECT_NONE,
    EFFECT_LEFT,       /* it stays in a buffer, and the host reads nothing at all after it */
    EFFECT_UNFOLLOWED, /* it changed the launch's results, whose uses the run does not show */
    EFFECT_UNKNOWN,    /* the launch's results could not all be compared */
    EFFECT_HOST,
    EFFECT_LAUNCH,   /* it changed the results of a later launch */
    EFFECT_COMMANDS, /* the runs have different launches, or one of those did not end */
};

enum difference_nature {
    NATURE_ORIGIN,
    NATURE_ROUNDING,  /* the devices differ, and their rounding may explain it */
    NATURE_UNPROVEN,  /* digests differ as those of equal runs may, and it may have an effect */
    NATURE_INHERITED, /* it follows from an earlier difference */
};

#define GROUP_MAX_NUMBERS 4

/* The differences of one kind and nature in one argument of one kernel. */
struct difference_group {
    enum difference_nature nature;
    struct difference first;
    uint64_t count;
    uint64_t numbers[GROUP_MAX_NUMBERS]; /* of its first launches */
    bool was_harmless;                   /* some launch had equal results in spite of it */

    enum difference_effect effect;
    struct difference effective;  /* the first that had an effect */
    uint32_t reached;             /* the site of EFFECT_HOST, or the launch of EFFECT_LAUNCH */
    struct run_transfer reads[2]; /* of DIFFERS_IN_READ, in each run */
};

struct difference_search {
    /* Set by the caller: */
    struct compared_run *runs; /* two */
    struct contents_comparer comparer;
    bool wants_all;  /* go on after the answer is known */
    bool has_values; /* the comparer sees values, and not only digests */
    bool incomplete; /* a run lacks a part, so a missing launch is no difference */

    /* From differences_find(): */
    struct difference_group **groups; /* in the order of their first differences */
    size_t group_count;
    /* The first with an effect, or NULL. One that may be rounding comes after the others, and one
     * that is unproven last. */
    const struct difference_group *answer;
    bool devices_differ;
    uint64_t compared;        /* pairs of launches */
    uint64_t operators;       /* of those, the ones that are operators */
    uint64_t matched;         /* of those, the ones with equal results */
    struct caveats doubts;    /* what could not be compared in those */
    bool may_hide_difference; /* one of the doubts leaves the answer open */
};

void differences_find(struct difference_search *search);
void differences_free(struct difference_search *search);

/*
 * A digest cannot tell rounding from a wrong result, so that is no finding. Nor is a difference
 * between traces that begin at any two moments of their runs.
 */
static inline bool differences_are_found(const struct difference_search *search)
{
    return !search->runs[0].begins_anywhere && !search->runs[1].begins_anywhere && search->answer &&
           search->answer->nature != NATURE_UNPROVEN &&
           (search->answer->nature != NATURE_ROUNDING || search->has_values);
}

struct difference_report {
    const struct difference_search *search;
    char *const *names; /* the paths of the two runs, as the user gave them */
    bool is_partial;    /* something was not compared, so the runs are not known to be equal */
};

void differences_print(struct printer *printer, const struct difference_report *report);
void differences_print_json(struct printer *printer, const struct difference_report *report);

/* Where the devices differ and the answer had no reason to name them, says so on standard error. */
void differences_say_devices(const struct difference_report *report);
