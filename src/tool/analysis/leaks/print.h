// SPDX-License-Identifier: MIT
/* Objects that were never released, uses after release, and the peak of device memory. */
#pragma once
#include "tool/analysis/leaks/object_tracker.h"
#include "tool/output/printer.h"

/* A row for each object, and then the totals. */
void leaks_print(struct printer *printer, struct tracker *tracker, const struct catalog *catalog);

/* The totals, with the largest leaks by site. Nothing if the program made no object. */
void leaks_print_summary(struct printer *printer, struct tracker *tracker,
                         const struct catalog *catalog);

/* Members of a JSON object. */
void leaks_add_json(struct text *out, struct tracker *tracker, const struct catalog *catalog);

/* The ledger has been fed up to it. */
struct live_moment {
    uint64_t time;
    bool is_peak; /* then only the process that reached it is shown */
};

/* What is live then, by site: as a table, and as members of a JSON object. */
void leaks_print_live(struct printer *printer, struct tracker *tracker,
                      const struct catalog *catalog, struct live_moment moment);
void leaks_add_live_json(struct text *out, struct tracker *tracker, const struct catalog *catalog,
                         struct live_moment moment);
