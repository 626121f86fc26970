// SPDX-License-Identifier: MIT
/* flyrec check: from a trace's operations to findings. */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "tool/reader/reader.h"

/* With any of these, events may be missing where no gap marks it, so no finding is certain. */
#define CHECK_DOUBTS_ALL                                                                    \
    (LACKS_DAMAGED_PART | LACKS_REDACTED_VALUES | LACKS_DESELECTED | LACKS_OUTSIDE_WINDOW | \
     LACKS_END | LACKS_PAGES)

/* With either of these, a call that orders two commands may be missing anywhere. */
#define CHECK_DOUBTS_ORDER (LACKS_DESELECTED | LACKS_UNTRACED_CALLS)

enum check_verdict {
    CHECK_CLEAN,
    CHECK_FOUND,
    CHECK_UNKNOWN,
};

struct check {
    /* Set by the caller: */
    bool is_strict; /* hints count as findings */
    bool shows_all;
    struct suppressions *suppressions; /* or NULL */
    struct output *suppressions_out;   /* where to write them at the end, or NULL */

    struct flaws flaws;
    struct reader *reader;

    /* Known at the end: */
    uint64_t commands, timed; /* launches and transfers */
    size_t suppressed;        /* groups, which `flaws.list` no longer has */
    bool was_too_wide;        /* see ORDER_MAX_WIDTH */
    bool search_gave_up;      /* see HISTORY_MAX_STEPS and BUFFER_MAX_MAPPINGS */
    bool wants_hashes;        /* the program does things whose misuse only --hash can show */

    struct extents gaps; /* the times at which events may be missing */
    struct map processes;
    struct map indexing;   /* as in struct accesses */
    struct map last_times; /* the time of each stream's latest event */
};

/* The steps of a check, which `flyrec check` and the live view's warnings share. */
void check_start(struct check *check, struct reader *reader);
void check_feed(struct check *check, const struct operation *operation, const char *ranges);
void check_forget_processes(struct check *check);
void check_end_processes(struct check *check, bool have_exited);
void check_free(void *check);

/* Its state is a struct check. */
extern const struct analysis check_analysis;

/* Why some of the run was not examined; NULL if all of it was. */
const char *check_why_incomplete(const struct check *check);

enum check_verdict check_verdict_of(const struct check *check);

/* Callbacks of check_analysis, which are in answer.c and command.c. */
void check_print(void *check, struct reader *reader, struct printer *printer);
void check_add_json(void *check, struct reader *reader, struct text *out);
int check_conclude(void *check, struct reader *reader);
