// SPDX-License-Identifier: MIT
/* Objects that were never released, uses after release, and the peak of device memory. */
#pragma once
#include "tool/analysis/leaks/object_tracker.h"
#include "tool/reader/reader.h"

/* A row for each object, and then the totals. */
void leaks_print(struct printer *printer, struct tracker *tracker, struct reader *reader);

/* Members of a JSON object. */
void leaks_add_json(struct text *out, struct tracker *tracker, struct reader *reader);

/* The tracker has been fed the events up to this moment. */
struct live_moment {
    uint64_t time;
    bool is_peak; /* then only the process that reached it is shown */
};

/* What is live then, by site: as a table, and as members of a JSON object. */
void leaks_print_live(struct printer *printer, struct tracker *tracker, struct reader *reader,
                      struct live_moment moment);
void leaks_add_live_json(struct text *out, struct tracker *tracker, struct reader *reader,
                         struct live_moment moment);

/* For the end of the live view. Its state is a struct tracker. */
extern const struct analysis leaks_summary_analysis;
