// SPDX-License-Identifier: MIT
/* A part of a trace: a range of time, some tasks, some CPUs. */
#pragma once

#include "tracedat/event.h"

#define PLACE_MAX_RANGES 64

/* Without ranges, it has every number. */
struct number_set {
    size_t count;
    struct {
        uint64_t first, last;
    } ranges[PLACE_MAX_RANGES];
};

struct place {
    uint64_t from, to; /* both are included */
    struct number_set cpus;
    struct number_set pids; /* of processes, or of threads */
};

/* From "N,N-M,...". The error does not name the option. */
bool number_set_parse(struct number_set *set, const char *text, struct error *error);

/* Whether it has the event's time and CPU, and so the gap before it, which is no one task's. */
bool place_has_gap(const struct place *place, const struct event *event);

bool place_has(const struct place *place, const struct event *event);
