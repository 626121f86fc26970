// SPDX-License-Identifier: MIT
/* flyrec check: from a trace's operations to findings. */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "tool/reader/reader.h"

/* With any of these, events may be missing where no gap marks it, so no finding is certain. */
#define CHECK_DOUBTS_ALL                                                                    \
    (LACKS_DAMAGED_PART | LACKS_REDACTED_VALUES | LACKS_DESELECTED | LACKS_OUTSIDE_WINDOW | \
     LACKS_END | LACKS_PAGES)

/* The state of check_analysis. */
struct check {
    struct flaws flaws;
    struct reader *reader;

    /* Known at the end: */
    uint64_t commands, timed; /* launches and transfers */
    bool was_too_wide;        /* see ORDER_MAX_WIDTH */
    bool search_gave_up;      /* see HISTORY_MAX_STEPS */

    uint64_t gap_from; /* the earliest time at which an event may be missing, or UINT64_MAX */
    struct map processes;
    struct map last_times; /* the time of each stream's latest event */
};

extern const struct analysis check_analysis;

/* Callbacks of check_analysis, which are in wording.c and command.c. */
void check_print(void *check, struct reader *reader, struct printer *printer);
void check_add_json(void *check, struct reader *reader, struct text *out);
int check_conclude(void *check, struct reader *reader);
