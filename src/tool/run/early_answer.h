// SPDX-License-Identifier: MIT
/*
 * Runs an analysis on the events of a recording while they come, so that its answer is ready when
 * the program ends. That answer is given only if reading the finished trace would give the same.
 */
#pragma once

#include "tool/collect/drain.h"
#include "tool/collect/feed.h"
#include "tool/reader/reader.h"

struct early_answer {
    struct feed feed;
    struct reader reader;
    const struct drain *drain; /* NULL until it is started */
    uint64_t last_time;
    bool is_out_of_order; /* an event has come after a later one */
    bool is_finished;
};

void early_answer_start(struct early_answer *answer, const struct analysis *analysis,
                        const struct settings *selection, const struct drain *drain);

/* Takes events from its feed, which has all up to `until`; or all that there are, at UINT64_MAX. */
void early_answer_keep_up(struct early_answer *answer, uint64_t until);

/*
 * Prints the answer about the finished trace, whose events `catalog` has counted. Returns false, and
 * prints nothing, unless it has seen just those events, in their order.
 */
bool early_answer_print(struct early_answer *answer, struct trace *trace,
                        const struct catalog *catalog, struct printer *printer, bool as_json);

/* It need not have been started. */
void early_answer_free(struct early_answer *answer);
