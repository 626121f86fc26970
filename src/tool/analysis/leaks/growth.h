// SPDX-License-Identifier: MIT
/*
 * Finds the call sites whose live objects keep growing in number while a program works, and the
 * most objects of each kind that were live at one time.
 *
 * A process's progress is counted in rounds of work, and not in time, most of which may go to
 * builds. A site takes a step when it reaches a new high after a round, unless a kernel has had its
 * first launch since the last high: then the program is still setting up, or filling a cache.
 */
#pragma once

#include "tool/analysis/leaks/object_tracker.h"
#include "tool/reader/sites.h"

#define GROWTH_MIN_STEPS 16

struct work_done {
    uint64_t rounds;    /* repeated launches of a kernel, and reads of results */
    uint64_t novelties; /* first launches of a kernel */
};

/* A site's rise. It ends when more than half of its objects are gone and another is created. */
struct climb {
    uint64_t steps, most, most_bytes;
    uint64_t first_round, last_round; /* of its steps */
    struct work_done at_high;
};

/* The objects of one kind that one process has created at one site. */
struct pile {
    struct tracked_object first;
    struct process_counts *process;
    struct kind_count *kind;
    uint64_t live, bytes;
    struct climb current;
    struct climb ended;   /* the last that had GROWTH_MIN_STEPS */
    uint64_t ended_count; /* of those */
};

struct kind_count {
    const char *kind;
    uint64_t live, most;
};

/* All zero is empty. */
struct growth {
    struct sites *sites; /* set by the caller; with NULL, each id is a site of its own */
    struct string_map piles;
    struct string_map piles_by_id; /* the same piles, by the id of a site and not by its line */
    struct map processes;          /* by pid */
    struct map launched;           /* the ids of signatures */
};

/* The callbacks for a tracker whose `context` is a struct growth. */
void growth_add_object(void *growth, const struct tracked_object *object);
void growth_remove_object(void *growth, const struct tracked_object *object, uint64_t time);

/* Feed it every event, before the tracker. It calls growth_add_work() for those that are work. */
void growth_feed(struct growth *growth, const struct event *event);

/* `signature` is that of a launch, or 0 for a read. */
void growth_add_work(struct growth *growth, int32_t pid, uint32_t signature);

/*
 * The climb by which the pile has grown, or NULL if it has not. That is its only climb of
 * GROWTH_MIN_STEPS, which spans a quarter of the process's rounds and reaches into the last
 * quarter.
 */
const struct climb *pile_growth(const struct pile *pile);

/*
 * The peak of each kind in any one process, the highest first, as an array on the heap. Kinds whose
 * releases were not recorded are left out.
 */
struct kind_count *growth_peaks(const struct growth *growth, const struct catalog *catalog,
                                size_t *count);

void growth_free(struct growth *growth);
