// SPDX-License-Identifier: MIT
/*
 * Each run numbers its processes, commands and definitions from 1. Merging shifts each file's ids
 * past those of the files before it, so that every command can read a merged file as one run.
 */
#pragma once

#include "tracedat/event.h"
#include "util/map.h"

enum series {
    SERIES_PROCESS,
    SERIES_COMMAND,
    SERIES_DEFINITION, /* of signatures and call sites */
    SERIES_COUNT,
};

struct numbers {
    uint64_t of[SERIES_COUNT];
};

/* For the recorded events of one file. All zero is empty. */
struct renumberer {
    struct map plans; /* by format */
};

/* Raises `highest` to the event's numbers. */
void renumberer_measure(struct renumberer *renumberer, const struct event *event,
                        struct numbers *highest);

/* In the event's own payload, adds `base` to the numbers and `offset_ns` to the times. */
void renumberer_move(struct renumberer *renumberer, const struct event *event,
                     const struct numbers *base, int64_t offset_ns);

void renumberer_free(struct renumberer *renumberer);
