// SPDX-License-Identifier: MIT
/*
 * Finds the first launch at which two runs differ.
 *
 * The order of launches counts only within a lane: the launches of one thread in one in-order
 * queue. A launch is ready when the one before it in its lane has been matched, and it is matched
 * with any equal ready launch of the other run. When no more can be matched, the ready launch that
 * ended first is the difference.
 */
#pragma once

#include "tool/format/caveats.h"
#include "tool/output/printer.h"
#include "tool/reader/arguments.h"
#include "tool/reader/compare.h"

/* An argument's memory at one moment. */
struct run_contents {
    uint64_t digest, masked;
    uint8_t flags;  /* enum digest_flags */
    uint8_t result; /* enum snapshot_result */
    bool present;
    bool clean; /* every byte that is not zero is known to have been written */
};

struct run_argument {
    const char *name;
    size_t index; /* beyond the last argument for memory reached through pointers */
    enum argument_kind kind;
    struct element element;
    bool writable;
    struct span value; /* on the heap: its bytes without addresses, or an object's description */
    uint64_t bytes, offset;       /* of memory; the offset is a pointer's, in its allocation */
    uint64_t buffer;              /* in a trace, identifies the buffer or sub-buffer */
    uint64_t memory, view_offset; /* the underlying allocation, and the offset in it */
    struct run_contents at[2];
    const void *origin; /* for compare_captured(): the entry in the case folder */
};

struct run_launch {
    const char *kernel;
    uint64_t number;
    uint64_t order, end; /* sort keys: when it was queued, and when it ended */
    uint64_t lane;       /* process, queue and thread */
    uint64_t program;    /* a hash of its code */
    bool out_of_order, finished;
    bool may_reach_further; /* an input has pointers to memory that was not compared */
    struct grid grid;
    size_t count;
    struct run_argument *arguments;
};

static inline uint64_t run_lane(uint64_t process, uint64_t queue, uint64_t thread)
{
    return hash_number(hash_number(hash_number(HASH_START, process), queue), thread);
}

/* All zero is empty. */
struct compared_run {
    struct run_launch *launches;
    size_t count;
    struct settings selection; /* under which it was recorded */
    bool lacks_start;          /* only its newest launches were kept */
};

enum contents_match {
    CONTENTS_EQUAL,
    CONTENTS_EQUAL_WHERE_WRITTEN, /* they differ only in memory not known to be written */
    CONTENTS_UNREAD,
    CONTENTS_MAY_DIFFER_IN_POINTERS, /* they differ, perhaps only in addresses */
    CONTENTS_MAY_DIFFER,             /* they differ, perhaps only in unwritten memory */
    CONTENTS_DIFFER,
};

struct contents_comparer {
    /* Compares one argument's memory in the two runs. Sets `mismatch` if it has the values. */
    enum contents_match (*compare)(void *context, const struct run_argument *a,
                                   const struct run_argument *b, enum moment when,
                                   struct mismatch *mismatch);
    void *context;
    struct tolerance tolerance; /* for arguments that are passed by value */
    bool incomplete;            /* a run lacks launches, so a missing one is no difference */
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
    DIFFERS_NOT,
};

#define WHOLE_LAUNCH SIZE_MAX /* in place of an argument's index */

struct difference {
    enum difference_kind kind;
    const struct run_launch *launches[2]; /* one is NULL if only the other run has it */
    size_t argument;
    bool uncertain;
    struct mismatch mismatch;
    size_t shares_with[2]; /* in each run, the argument that `argument` overlaps */
    size_t doubtful_input; /* an argument that may have differed before the launch */

    bool incomplete; /* a run is known to lack launches */
    uint64_t matched;
    struct caveats doubts; /* what could not be compared in the matched launches */
};

/*
 * Removes from each run the launches that the other could not have recorded, and counts them in
 * `removed`. Those are launches that the other run lacks, and that it deselected, or skipped on its
 * way to a later launch of the kernel, or overwrote along with its beginning.
 */
void runs_keep_overlap(struct compared_run runs[static 2], size_t removed[static 2]);

/* Sorts both runs. Free the result's `doubts`. */
struct difference runs_compare(struct compared_run runs[static 2],
                               const struct contents_comparer *comparer);

/* `names` are the paths of the two runs, as the user gave them. */
void difference_print(struct printer *printer, const struct difference *difference,
                      char *const names[static 2]);
void difference_print_json(struct printer *printer, const struct difference *difference,
                           char *const names[static 2]);

void run_free(struct compared_run *run);
