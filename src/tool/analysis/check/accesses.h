// SPDX-License-Identifier: MIT
/* From a command's events to the bytes that it reads and writes. */
#pragma once

#include "tool/analysis/check/buffers.h"
#include "tool/reader/catalog.h"
#include "tool/reader/operation.h"

#define ACCESS_MAX_ROWS 1024 /* of a rectangle; past it, only its first and last byte are known */

/* Set the first two, and zero the rest. */
struct accesses {
    struct buffers *buffers;
    const struct catalog *catalog;

    struct map mappings; /* how many that may be written are open, by buffer and offset */
    struct access *list;
    size_t count, capacity;
};

/* On the heap; NULL if the command touches nothing. `by` gains a launch's kernel and number. */
struct work *accesses_of(struct accesses *accesses, const struct operation *operation,
                         struct mention *by, bool is_opaque);

void accesses_free(struct accesses *accesses);
