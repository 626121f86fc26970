// SPDX-License-Identifier: MIT
/* An operation that is a framework's operator, with its arguments and results put together. */
#pragma once

#include "shared/events/operators.h"
#include "shared/events/tallies.h"
#include "tool/reader/catalog.h"
#include "tool/reader/operation.h"

/* An argument or a result, or one member of such a list. */
struct operand {
    const char *name; /* like "self" or "tensors[2]"; valid until operator_call_free() */
    /* Before and after the operator. `when` is 0 in one that was not recorded. */
    struct tensor_event at[2];
};

/* All zero is empty. One struct serves for operator after operator. */
struct operator_call {
    struct operator_event event;
    const char *name, *forward; /* they point into the catalog; `forward` may be NULL */
    bool has_ended, has_raised;
    struct operand *operands; /* in the order of the parameters; valid as long as the operation */
    size_t count;

    size_t capacity;
    struct map indices;
    struct string_map names;
};

static inline bool operation_is_operator(const struct operation *operation)
{
    return !operation->is_gap && event_is(&operation->parts->event, &operator_schema);
}

/* False if the trace does not define the operator; `event` is valid even then. */
bool operator_call_read(struct operator_call *call, const struct catalog *catalog,
                        const struct operation *operation);

void operator_call_free(struct operator_call *call);

/* The later of its two events. */
static inline const struct tensor_event *operand_latest(const struct operand *operand)
{
    return &operand->at[operand->at[1].when != 0];
}

/* Gives the next of the tensor's sound tallies, and advances `*index`, which starts at 0. */
bool tensor_next_tally(const struct tensor_event *tensor, size_t *index, struct tally *tally);
