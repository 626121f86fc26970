// SPDX-License-Identifier: MIT
/*
 * The joiner turns events into operations. An operation is a call with all that came of it: its
 * exit, its command, that command's values and its end, which may come much later and from another
 * thread. A framework's operator is one too, with its tensors, but without the calls inside it
 * (operators.h). An event that belongs to no call is an operation by itself, and so is a gap.
 *
 * An operation is kept until it has finished, so memory grows with the work in flight.
 */
#pragma once

#include "tracedat/event.h"
#include "util/map.h"

struct part {
    struct part *next;
    uint64_t index; /* the event's position among all that were fed */
    struct event event;
};

/* The values and digests of the operation that is being delivered, sorted when first needed. */
struct contents_index {
    struct contents_entry *entries;
    size_t count, capacity;
    bool is_built, has_digests;
};

struct operation {
    struct part *parts, *last_part; /* in time order */
    bool is_gap;                    /* then the one part is the event that follows the gap */
    const struct event *entry, *exit;
    const struct event *command; /* the first launch, transfer or command event */
    const struct event *complete;
    uint64_t id; /* the command's id and flags */
    uint16_t flags;
    int64_t status;  /* the call's */
    bool doubtful;   /* a missing part may have been lost, though it happened */
    bool cut_short;  /* by a limit below; later parts come as separate operations */
    bool is_covered; /* it was called inside an operator whose tensors were examined instead */

    /* The joiner's own: */
    unsigned values_to_come;
    bool in_call, in_operator, set_aside, in_flight;
    struct contents_index *contents;
    struct operation *outer; /* the call that this one was made in */
    struct operation *previous, *next;
};

struct operation_list {
    struct operation *first, *last;
    size_t count;
};

struct joiner {
    /* Set by the caller: */
    void (*deliver)(void *context, const struct operation *operation);
    void (*overdue)(void *context, const struct operation *operation); /* may be NULL */
    void *context;
    size_t window; /* operations that may queue behind an unfinished one; then it is set aside */
    bool source_is_incomplete;
    bool only_calls;      /* an operation is finished when its call returns */
    bool drops_arguments; /* calls that set an argument, and succeed, need not be delivered */

    struct operation_list queue, aside;
    void *spare; /* a free list of blocks */
    size_t spare_count;
    struct map calls;     /* the innermost open call of each thread */
    struct map operators; /* the open operator of each thread */
    struct map commands;  /* by id */
    struct contents_index contents;
    size_t in_flight; /* commands that have not finished */
    uint64_t events;
    uint64_t last_loss; /* the index of the last gap in calls and commands */
    size_t bytes;       /* held, without data that was reassembled from fragments */
    size_t large_bytes; /* held, of reassembled data */
};

#define JOINER_KEEP_ORDER SIZE_MAX

/*
 * Two things could make memory grow with the length of a trace, and then the oldest operation is
 * cut short. Under JOINER_KEEP_ORDER, finished operations pile up behind one that takes very long.
 * And where events were lost, operations wait for ends that will never come.
 */
#define JOINER_ORDER_BYTES (32u << 20)
#define JOINER_BYTES_A_COMMAND (16u << 10) /* added for each command in flight */
#define JOINER_DOUBTFUL_BYTES (256u << 20)

/* Operations are delivered in the order they began, except those that were set aside. */
void joiner_feed(struct joiner *joiner, const struct event *event);

/* Feeds the gap before an event whose `lost` is set. Feed the event itself afterwards. */
void joiner_feed_gap(struct joiner *joiner, const struct event *event);

/* Whether the joiner still holds an operation that began no later than `time`. */
bool joiner_has_begun(const struct joiner *joiner, uint64_t time);

/* Sets aside unfinished operations that began before `time`, so that later ones can go ahead. */
void joiner_hurry(struct joiner *joiner, uint64_t time);

/* Delivers what is unfinished, and frees everything. */
void joiner_finish(struct joiner *joiner);

/* How the command ended; all zero if that has not been seen. */
struct complete_event operation_end(const struct operation *operation);

/* The chain of overlapping launches that the command begins; all zero if it begins no timed one. */
struct chain_event operation_chain(const struct operation *operation);

/* Finds the digest of one argument of one launch of the operation, at the moment `when`. */
bool operation_digest(const struct operation *operation, uint64_t launch, size_t argument,
                      unsigned when, struct digest_event *digest);

/*
 * Finds the values of an argument or a transfer at any of `moments`; NULL if there are none.
 * `command` is the id of the launch or the transfer, which inside a command buffer differs from the
 * id of the operation.
 */
const struct values_event *operation_values(const struct operation *operation, uint64_t command,
                                            size_t argument, unsigned moments,
                                            struct values_event *values);

/* The operation's first event of that type, or NULL. */
const struct event *operation_part(const struct operation *operation,
                                   const struct event_type *schema);

/* The id of the site at which the program made the call; 0 if no part has one. */
uint32_t operation_site(const struct operation *operation);

/* Whether the call compiles, links or loads a program. */
bool operation_builds(const struct operation *operation);

/* The API that the operation's statuses belong to. */
static inline const struct api *operation_api(const struct operation *operation)
{
    return event_api(operation->entry      ? operation->entry
                     : operation->exit     ? operation->exit
                     : operation->complete ? operation->complete
                                           : &operation->parts->event);
}

/* Whether the runtime took the operation's command, or has yet to answer. */
static inline bool operation_was_queued(const struct operation *operation)
{
    return operation->command && operation->status == 0 && !(operation->flags & COMMAND_INTO_GRAPH);
}

static inline bool operation_awaits_end(const struct operation *operation)
{
    return operation_was_queued(operation) && !operation->complete &&
           !(operation->flags & COMMAND_UNWATCHED);
}
