// SPDX-License-Identifier: MIT
/* From a command's events to the bytes that it reads and writes. */
#pragma once

#include "tool/analysis/check/buffers.h"
#include "tool/reader/catalog.h"
#include "tool/reader/operation.h"

/* A rectangle with more rows is treated as one range, from its first byte to its last. */
#define ACCESS_MAX_ROWS 1024

struct accesses {
    /* Set by the caller: */
    struct buffers *buffers;
    const struct catalog *catalog;
    const struct map *indexing; /* by signature, a struct text with an enum indexing in each byte */

    struct access *list;
    size_t count, capacity;
};

/*
 * Returns the command's accesses on the heap, or NULL if it touches nothing. For a launch, sets the
 * kernel and the number in `by`. `is_opaque`: the command may write any memory.
 */
struct work *accesses_of(struct accesses *accesses, const struct operation *operation,
                         struct mention *by, bool is_opaque);

void accesses_free(struct accesses *accesses);

/* Between accesses.c and launches.c: */

void accesses_add(struct accesses *accesses, const struct access *access);

/*
 * Adds a launch's accesses, and reports the misuses that its arguments alone show. Returns whether
 * its arguments are known.
 */
bool accesses_add_launch(struct accesses *accesses, const struct operation *operation,
                         const struct launch_event *launch, const struct mention *by);
