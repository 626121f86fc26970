// SPDX-License-Identifier: MIT
/* What a call means for order and memory, beyond what its command says. */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "tool/reader/operation.h"

enum meaning {
    MEANS_NOTHING = 1,
    MEANS_RETAINS_EVENT,
    MEANS_RELEASES_EVENT,
    MEANS_MAKES_USER_EVENT,
    MEANS_SETS_USER_EVENT,
    MEANS_ASKS_EVENT,   /* the answer may be its status */
    MEANS_PROVES_EVENT, /* it has ended if the call succeeds, or when its callback runs */
    MEANS_RECORDS_MARK,
    MEANS_DESTROYS_MARK,
    MEANS_PROVES_MARKS,
    MEANS_PROVES_STREAM,
    MEANS_GATE,           /* a command that waits for what the trace does not show */
    MEANS_SIGNAL,         /* one by which others can tell how far its queue has come */
    MEANS_WRITING_SIGNAL, /* and that may write any memory */
    MEANS_OPAQUE,         /* one that only does that */
    MEANS_DRAINS,         /* it frees memory, and waits for the device first */
    MEANS_ENDS_CONTEXT,   /* likewise, if any memory goes with it */
    MEANS_ALLOCATES,      /* or frees */
    MEANS_SHARES,
    MEANS_MAKES_CONTEXT,
    MEANS_BUILDS,
    MEANS_LOADS,
};

/* `known` remembers them by format; it needs no freeing of its values. */
enum meaning call_meaning(struct map *known, const struct operation *operation);

/* Of the call's entry or exit. OBJECT_NONE if that or the field is missing. */
int64_t call_number(const struct event *event, const char *field);

/* The same; empty if it is missing. */
struct span call_bytes(const struct event *event, const char *field);

/* The call itself, with no command. */
struct mention call_mention(const struct operation *operation);

/* When it returned; or if that is not known, when it began. */
static inline uint64_t call_end(const struct operation *operation)
{
    return operation->exit ? operation->exit->time : operation->parts->event.time;
}
