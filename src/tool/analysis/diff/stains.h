// SPDX-License-Identifier: MIT
/* The ranges of the second run's memory that may hold the results of a difference. */
#pragma once

#include "tool/analysis/diff/difference.h"

struct stain {
    struct run_range range;
    struct difference_group *group;
    struct difference origin;
    uint64_t host_reads; /* how often the host had read anything when it was last renewed */
    bool is_faint;       /* equal runs could have left it too */
};

struct stain_list {
    struct stain *stains;
    size_t count;
};

/* All zero is empty. */
struct stains {
    struct map by_memory; /* struct stain_list */
};

/* A stain of the same group in the same range is renewed instead, and keeps its origin. */
void stains_add(struct stains *stains, const struct stain *stain);

/* The range is now equal in both runs. A stain that sticks out on both sides stays whole. */
void stains_clear(struct stains *stains, struct run_range range);

/*
 * The next stain that overlaps the range, or NULL. `after` is NULL at first. Any change of the
 * stains invalidates the result.
 */
const struct stain *stains_next(const struct stains *stains, struct run_range range,
                                const struct stain *after);

/* Gives `target` the stains that overlap `source`. With `has_gaps`, it keeps its own too. */
void stains_copy(struct stains *stains, struct run_range source, struct run_range target,
                 bool has_gaps);

void stains_free(struct stains *stains);
