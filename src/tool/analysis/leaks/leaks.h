// SPDX-License-Identifier: MIT
/* Objects that were never released or that piled up, uses after release, and the peaks. */
#pragma once

#include "tool/analysis/leaks/growth.h"
#include "tool/reader/reader.h"

/* The state of both analyses. */
struct leaks {
    /* Set by the caller of leaks_analysis: */
    const char *at;       /* the option --at, or NULL for the end of the run */
    uint64_t time;        /* the tracker is fed no later event, */
    uint64_t last_object; /* and none after the creation of the object with this `order` */
    bool is_peak;   /* `time` is that of the peak; only the process that reached it is shown */
    bool lists_all; /* a row for each object, and no limit on the rows */
    bool is_strict; /* hints count as findings */
    /* Set by the caller of leaks_summary_analysis: */
    int signal;    /* that has killed the program, or 0 */
    bool has_hung; /* flyrec has ended the program */

    struct tracker tracker;
    struct growth growth;
};

/* Whether the program had no chance to release what it held, so that none of it is a leak. */
static inline bool leaks_are_excused(const struct leaks *leaks)
{
    return leaks->signal || leaks->has_hung;
}

/* These are the callbacks of flyrec leaks; command.c has the others. */
void leaks_start(void *leaks, struct reader *reader);
void leaks_feed(struct leaks *leaks, const struct event *event);
void leaks_print(void *leaks, struct reader *reader, struct printer *printer);
void leaks_add_json(void *leaks, struct reader *reader, struct text *out);
void leaks_free(void *leaks);

/* For the end of the live view: the totals, and the largest leaks by call site. */
extern const struct analysis leaks_summary_analysis;
