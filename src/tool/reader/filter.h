// SPDX-License-Identifier: MIT
/* Applies the user's selection to operations. */
#pragma once

#include "shared/settings/selection.h"
#include "tool/reader/catalog.h"
#include "tool/reader/operation.h"

/* Which events of channels are selected. NULL selects all. */
struct message_selection {
    const char *channels; /* patterns */
    const char *levels;   /* as in shared/events/levels.h */
};

struct filter {
    /* Set by the caller: */
    const struct settings *settings;
    const struct catalog *catalog;

    struct message_selection messages;
    bool is_active;        /* the selection leaves something out */
    struct map calls;      /* selections by format */
    struct map pending;    /* selected launches that were cut short before their end */
    unsigned device_kinds; /* kinds of trace point below this are selected */
    uint64_t calls_passed, launches_passed, messages_passed;
};

/* Whether a term of -e is a glob for a foreign event's name or system, or for SYSTEM:NAME. */
bool term_names_event(const char *term, const struct format *format);

/* Must be called before the filter is used. */
void filter_select_messages(struct filter *filter, struct message_selection messages);

/* Call it once for each operation: it also counts what passes. */
bool filter_passes(struct filter *filter, const struct operation *operation);

/* Tests one launch of a selected operation, since a command buffer may hold several. */
bool filter_passes_launch(const struct filter *filter, const struct launch_event *launch);

/*
 * The next selected launch after the part `after`, which is NULL at first. NULL at the end, or if
 * the operation was not queued.
 */
const struct part *filter_next_launch(const struct filter *filter,
                                      const struct operation *operation, const struct part *after,
                                      struct launch_event *launch);

/* Like filter_passes(), for the event of a trace point or a foreign one. */
bool filter_passes_standalone(struct filter *filter, const struct event *event);

/* Whether -e selects the operation's function when it succeeds, whatever its launches are. */
bool filter_lists_launches(struct filter *filter, const struct operation *operation);

/* Whether the user asked for the call itself, and not just for the class of what it does. */
bool filter_spells_out(struct filter *filter, const struct operation *operation);

void filter_free(struct filter *filter);
