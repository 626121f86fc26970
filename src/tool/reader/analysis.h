// SPDX-License-Identifier: MIT
/*
 * An analysis answers one question about a trace. It is a table of callbacks, all optional, which
 * the reader (reader.h) calls as it goes. Several analyses can share one pass, over a file or over
 * the events of a running program.
 *
 * Each callback gets the analysis's own state, and the reader, which has the catalog, the call
 * sites and the user's selection. An event or an operation is valid only during the callback.
 */
#pragma once

#include "tool/output/printer.h"
#include "tool/reader/operation.h"

struct reader;

struct analysis {
    size_t state_size; /* reader_add() allocates this much state, all zero */

    /*
     * Operations come when they have finished. With 0 here, they come in that order. Otherwise they
     * come in the order they began, except one that this many others have had to wait for; with
     * JOINER_KEEP_ORDER, without exception.
     */
    size_t order_window;
    bool needs_ranges;     /* reader->range is to be set */
    bool needs_open_calls; /* reader->joiner is to be fed, though there is no `operation` */
    bool needs_history;    /* all of a recording is read, whatever --from and --to say */

    /* Before the first event. */
    void (*start)(void *state, struct reader *reader);

    /* Each event in the scope, in time order, before it is joined or selected. This is fastest. */
    void (*event)(void *state, struct reader *reader, const struct event *event);

    /* Each operation that the user has selected: a call with its command and its end, or a gap. */
    void (*operation)(void *state, struct reader *reader, const struct operation *operation);

    /* Each selected event that belongs to no operation: a trace point's, or a foreign one. */
    void (*standalone)(void *state, struct reader *reader, const struct event *event);

    /* After the last of those. reader->lacks is known from here on. */
    void (*finish)(void *state, struct reader *reader);

    /* The answer as text; or as the members of a JSON object that all analyses of a pass share. */
    void (*print)(void *state, struct reader *reader, struct printer *printer);
    void (*json)(void *state, struct reader *reader, struct text *out);

    /* After the answer: says any caveats on standard error, and returns the exit status. */
    int (*conclude)(void *state, struct reader *reader);

    /* Frees what the state points to. The reader frees the state itself. */
    void (*free)(void *state);

    /* The rest are seldom needed. */

    /* An event that was read but is outside the scope, and an operation that is not selected. */
    void (*event_outside)(void *state, struct reader *reader, const struct event *event);
    void (*unselected)(void *state, struct reader *reader, const struct operation *operation);

    /* Whether a device's trace point is wanted at once, ahead of operations that began earlier. */
    bool (*wants_at_once)(void *state, struct reader *reader, const struct event *point);

    /* Live only: an operation has held up the others for too long, and no longer does. */
    void (*overdue)(void *state, struct reader *reader, const struct operation *operation);
};
