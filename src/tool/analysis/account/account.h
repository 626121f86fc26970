// SPDX-License-Identifier: MIT
/*
 * Where the time went: how long the devices were busy, and why they were idle (ledger.h). stat,
 * diff --time and the page all take their figures from here.
 *
 * It looks at events, before any selection, so only --from and --to narrow it. It reads the trace
 * from its start, since work that was queued long before a window may run inside it. Its memory
 * grows with the work in flight, and not with the length of the trace.
 */
#pragma once

#include "tool/analysis/account/ledger.h"
#include "tool/reader/reader.h"

#define ACCOUNT_MAX_STACKS 2048

/* wall_ns is the sum of the next three. */
struct time_totals {
    uint64_t wall_ns, busy_ns, idle_ns, unknown_ns;
    uint64_t kernel_ns; /* the part of busy_ns in which a kernel ran, and not only transfers */
};

struct accounted_device {
    char *name;       /* "" if the trace does not say which device it is */
    uint32_t ordinal; /* as in the `device` event */
    struct time_totals totals;

    struct occupancy occupancy;
    bool was_used;
};

/* Why some of the time may be unknown. */
enum time_doubt {
    TIME_LOST = 1 << 0,       /* events are missing */
    TIME_UNTIMED = 1 << 1,    /* commands have no times */
    TIME_DESELECTED = 1 << 2, /* the recording left commands out, so no time is known to be idle */
};

/* One recording: the trace, or one of the files that were merged into it. */
struct accounted_run {
    size_t input;                      /* its position among those files */
    int64_t rank;                      /* -1 if it has none */
    uint64_t from, to;                 /* the time that counts, on the trace's clock */
    struct time_totals totals;         /* it is busy while any of its devices is */
    struct accounted_device **devices; /* those that were given work */
    size_t device_count;
    uint64_t unfinished; /* commands that count as running until the end */
    unsigned doubts;     /* a set of enum time_doubt */
};

struct time_account {
    /* The caller may set these before reader_start(): */
    bool may_stop;     /* no other analysis needs the events after the scope */
    const char *ranks; /* of a merged trace, only these count (shared/settings/ranks.h) */
    /* Is given all that each thread did, whether or not a device was idle meanwhile. */
    void (*on_stretch)(void *context, const struct stretch *stretch);
    void *context;

    /* Known from the analysis's `finish` on, so add it before an analysis that reads them there: */
    struct time_totals totals;           /* of several runs, their mean; likewise the next */
    uint64_t idle_by_cause[IDLE_CAUSES]; /* these add up to totals.idle_ns */
    struct accounted_run *runs;
    size_t run_count;
    unsigned doubts;       /* of any run */
    bool has_work;         /* some command was queued; without one, the figures say little */
    bool knows_scheduling; /* else no time is IDLE_PREEMPTED or IDLE_ASLEEP */
    struct rival *rivals;  /* the longest first */
    size_t rival_count;

    struct account_feed *feed;
    struct idle_row **rows;
    size_t row_count;
};

/* Its state is a struct time_account. It prints nothing by itself. */
extern const struct analysis account_analysis;

/* The same, but it also prints the account, as text or as JSON. */
extern const struct analysis printed_account_analysis;

/*
 * The idle time by cause and line, the longest first, in an array on the heap. Stacks that end at
 * the same line are one row. Only the ACCOUNT_MAX_STACKS longest are looked at, so that few sites
 * need be resolved.
 */
struct idle_row *account_idle_rows(const struct time_account *account, struct sites *sites,
                                   size_t *count);

/* A hash that is equal for activities that read the same. */
uint64_t activity_key(struct sites *sites, const struct activity *activity);

/* "host", "build" and so on, as in JSON. */
const char *idle_cause_name(enum idle_cause cause);

/* Writes where it is: "from load (a.c:10) to step (a.c:20)", or "FUNCTION at step (a.c:22)". */
void activity_add_place(struct text *out, struct sites *sites, const struct activity *activity);

/* Writes "wall 1.2 s: device busy 300 ms (25%), idle 900 ms (75%)", without a line break. */
void time_totals_print(struct text *out, const struct time_totals *totals);

/* Writes the members wall_ns, busy_ns, idle_ns, unknown_ns and kernel_ns. */
void time_totals_add_json(struct text *out, const struct time_totals *totals);

/* Adds each member to `sum`; and then makes that the mean of `count`. */
void time_totals_add(struct time_totals *sum, const struct time_totals *more);
void time_totals_divide(struct time_totals *sum, size_t count);

/* Callbacks of printed_account_analysis. docs/profiling.md has the members. */
void account_print(void *account, struct reader *reader, struct printer *printer);
void account_add_json(void *account, struct reader *reader, struct text *out);
