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
     * An operation is delivered once it has finished. With 0 here, operations come in the order in
     * which they finish. With N they come in the order in which they began, but one that holds up
     * more than N others is delivered later. JOINER_KEEP_ORDER sets no such limit.
     */
    size_t order_window;
    bool needs_ranges;     /* the analysis uses reader->range */
    bool needs_open_calls; /* it uses reader->joiner, but has no `operation` callback */
    bool needs_history;    /* read all of a recording, whatever --from and --to say */

    /* Before the first event. */
    void (*start)(void *state, struct reader *reader);

    /* Each event in the scope, in time order, before it is joined or selected. This is fastest. */
    void (*event)(void *state, struct reader *reader, const struct event *event);

    /* Each operation that the user has selected: a call with its command and its end, or a gap. */
    void (*operation)(void *state, struct reader *reader, const struct operation *operation);

    /* Each selected event outside any operation: a trace point's, or another tracer's. */
    void (*standalone)(void *state, struct reader *reader, const struct event *event);

    /* After the last event and operation. reader->lacks is complete from here on. */
    void (*finish)(void *state, struct reader *reader);

    /* The answer as text; or as the members of a JSON object that all analyses of a pass share. */
    void (*print)(void *state, struct reader *reader, struct printer *printer);
    void (*json)(void *state, struct reader *reader, struct text *out);

    /* After the answer: says its own caveats on standard error, and returns the exit status. */
    int (*conclude)(void *state, struct reader *reader);

    /* Frees what the state points to. The reader frees the state itself. */
    void (*free)(void *state);

    /* The rest are seldom needed. */

    /* An event that was read but is outside the scope, and an operation that is not selected. */
    void (*event_outside)(void *state, struct reader *reader, const struct event *event);
    void (*unselected)(void *state, struct reader *reader, const struct operation *operation);

    /* Whether a device's trace point is wanted at once, ahead of operations that began earlier. */
    bool (*wants_at_once)(void *state, struct reader *reader, const struct event *point);

    /* Live only: an unfinished operation has waited so long that later ones now go ahead of it. */
    void (*overdue)(void *state, struct reader *reader, const struct operation *operation);
};
