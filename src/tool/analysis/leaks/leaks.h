// SPDX-License-Identifier: MIT
/* Objects that were never released, uses after release, and the peak of device memory. */
#pragma once

#include "tool/analysis/leaks/object_tracker.h"
#include "tool/reader/reader.h"

/* The state of both analyses. */
struct leaks {
    /* Set by the caller of leaks_analysis: */
    const char *at;       /* the option --at, or NULL for the end of the run */
    uint64_t time;        /* the tracker is fed no later event, */
    uint64_t last_object; /* and none after the creation of the object with this `order` */
    bool is_peak; /* `time` is that of the peak; only the process that reached it is shown */

    struct tracker tracker;
};

/* These are the callbacks of flyrec leaks; command.c has the others. */
void leaks_print(void *leaks, struct reader *reader, struct printer *printer);
void leaks_add_json(void *leaks, struct reader *reader, struct text *out);
void leaks_free(void *leaks);

/* For the end of the live view: the totals, and the largest leaks by call site. */
extern const struct analysis leaks_summary_analysis;
