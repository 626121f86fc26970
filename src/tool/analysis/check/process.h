// SPDX-License-Identifier: MIT
/* Takes one process's calls, in the order in which they began, to the order and the checks. */
#pragma once

#include "tool/analysis/check/accesses.h"
#include "tool/analysis/check/builds.h"
#include "tool/analysis/check/waits.h"

struct checked_process {
    struct order order;
    struct buffers buffers;
    struct accesses accesses;
    struct waits waits;
    struct builds builds;
    struct map marks; /* the command that last recorded each of CUDA's events */
    uint64_t commands, timed;
};

/* On the heap. */
struct checked_process *checked_process_new(const struct catalog *catalog, struct flaws *flaws);

/* `ranges` may be NULL. */
void checked_process_feed(struct checked_process *process, const struct operation *operation,
                          const char *ranges);

void checked_process_free(void *process);
