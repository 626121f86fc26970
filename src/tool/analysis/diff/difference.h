// SPDX-License-Identifier: MIT
/*
 * Finds the first launch at which two runs differ.
 *
 * Only the launches that one thread puts into one in-order queue have an order that counts. A
 * launch is ready when the one before it there has been matched, and it is matched with any ready
 * launch of the other run that is like it. What is left when no more can be matched is the
 * difference.
 */
#pragma once
#include "tool/format/caveats.h"
#include "tool/reader/arguments.h"
#include "tool/reader/compare.h"

/* An argument's memory at one moment. */
struct run_contents {
    uint64_t digest, masked;
    uint8_t flags;  /* enum digest_flags */
    uint8_t result; /* enum snapshot_result */
    bool present;
    bool clean; /* all that is not zero in it is known to have been written */
};

struct run_argument {
    const char *name;
    size_t index; /* past the kernel's last for memory that is reached through pointers */
    enum argument_kind kind;
    struct element element;
    bool writable;
    struct span value; /* on the heap: its bytes without addresses, or an object's description */
    uint64_t bytes, offset; /* of memory; the offset is a pointer's, in its allocation */
    uint64_t buffer;        /* in a trace, tells one view of memory from the others */
    uint64_t memory, place; /* the memory that it is a view of, and where in that */
    struct run_contents at[2];
    const void *origin; /* for the judge */
};

struct run_launch {
    const char *kernel;
    uint64_t number;
    uint64_t order, end; /* in which they were queued, and ended */
    uint64_t lane;       /* process, queue and thread */
    uint64_t program;    /* a hash of its code */
    bool out_of_order, finished;
    bool may_reach_further; /* than the memory that is compared */
    struct grid grid;
    size_t count;
    struct run_argument *arguments;
};

static inline uint64_t run_lane(uint64_t process, uint64_t queue, uint64_t thread)
{
    return hash_number(hash_number(hash_number(HASH_START, process), queue), thread);
}

/* All zero is empty. */
struct run {
    struct run_launch *launches;
    size_t count;
    struct settings selection; /* under which it was recorded */
    bool lacks_start;          /* only its newest launches were kept */
};

enum likeness {
    LIKE_SAME,
    LIKE_IF_WRITTEN, /* but for memory that is not known to have been written */
    LIKE_UNREAD,
    LIKE_BUT_POINTERS, /* perhaps; nothing tells those from its other values */
    UNLIKE_PERHAPS,    /* it may be only in such memory */
    UNLIKE,
};

struct judge {
    /* Sets `mismatch` if it has the values. */
    enum likeness (*compare)(void *context, const struct run_argument *a,
                             const struct run_argument *b, enum moment when,
                             struct mismatch *mismatch);
    void *context;
    struct tolerance tolerance; /* for arguments that are passed by value */
    bool incomplete;            /* then a launch that only one run has is no difference */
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
    size_t shares_with[2]; /* if the argument overlaps another in a run, that one */
    size_t doubtful_input; /* one that may have differed too */

    bool incomplete; /* a run is known to lack launches */
    uint64_t matched;
    struct caveats doubts; /* about those */
};

/* Sorts both runs. Free the result's `doubts`. */
struct difference runs_compare(struct run runs[static 2], const struct judge *judge);

void run_launch_free(struct run_launch *launch);
void run_free(struct run *run);
