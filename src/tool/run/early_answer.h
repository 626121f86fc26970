// SPDX-License-Identifier: MIT
/*
 * Runs an analysis on the events of a recording while they come, so that its answer is ready when
 * the program ends. That answer is given only if reading the finished trace would give the same.
 */
#pragma once

#include "tool/collect/drain.h"
#include "tool/collect/feed.h"
#include "tool/reader/reader.h"

/* A shorter backlog comes of any burst, or of a collector that was preempted. */
#define EARLY_ANSWER_MAX_ROUNDS_BEHIND 16

struct early_answer {
    struct feed feed;
    struct reader reader;
    const struct drain *drain; /* NULL until it is started */
    uint64_t last_time;
    unsigned rounds_behind; /* successive rounds after which more pages were waiting */
    bool is_finished;
};

void early_answer_start(struct early_answer *answer, const struct analysis *analysis,
                        const struct settings *selection, const struct drain *drain);

/*
 * Takes events from its feed, which has all up to `until`; or all that there are, at UINT64_MAX.
 * `is_behind` says that the collector has left pages waiting in this round. Returns false if it
 * gives up, because an event has come after a later one, or because the program would have to wait
 * for the analysis. Free it then.
 */
bool early_answer_keep_up(struct early_answer *answer, uint64_t until, bool is_behind);

/*
 * Prints the answer about the finished trace, whose events `catalog` has counted. Returns false,
 * and prints nothing, unless it has seen just those events, in their order.
 */
bool early_answer_print(struct early_answer *answer, struct trace *trace,
                        const struct catalog *catalog, struct printer *printer, bool as_json);

/* It need not have been started, and is left as if it had not. */
void early_answer_free(struct early_answer *answer);
