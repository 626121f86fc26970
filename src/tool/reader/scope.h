// SPDX-License-Identifier: MIT
/* The part of a trace that --from, --to, --pid and --cpu select. */
#pragma once

#include "tracedat/event.h"

#define SCOPE_MAX_RANGES 64

/* A set with no ranges contains every number. */
struct number_set {
    size_t count;
    struct {
        uint64_t first, last;
    } ranges[SCOPE_MAX_RANGES];
};

struct scope {
    uint64_t from, to; /* both are included */
    struct number_set cpus;
    struct number_set pids; /* of processes, or of threads */
};

/* Parses "N,N-M,...". The error does not name the option. */
bool number_set_parse(struct number_set *set, const char *text, struct error *error);

static inline bool scope_is_everything(const struct scope *scope)
{
    return !scope->from && scope->to == UINT64_MAX && !scope->cpus.count && !scope->pids.count;
}

/* Whether the gap before the event is in the scope. A gap has a time and a CPU, but no task. */
bool scope_has_gap(const struct scope *scope, const struct event *event);

bool scope_has(const struct scope *scope, const struct event *event);
