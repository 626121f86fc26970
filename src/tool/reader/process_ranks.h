// SPDX-License-Identifier: MIT
/* The rank of each traced process, as its own environment gave it. */
#pragma once

#include "tool/reader/catalog.h"

#define NO_RANK (-1)

/* All zero is empty. */
struct process_ranks {
    struct map by_process;
    size_t definitions_seen;
};

/* NO_RANK unless the event's process is one of several ranks. */
int64_t process_ranks_find(struct process_ranks *ranks, const struct catalog *catalog,
                           const struct event *event);

void process_ranks_free(struct process_ranks *ranks);
