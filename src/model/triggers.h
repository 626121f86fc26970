// SPDX-License-Identifier: MIT
/* Watches live events for a NaN, an error, a lack of memory or a hang, in bounded memory. */
#pragma once

#include "model/hang_watch.h"
#include "model/holdings.h"
#include "model/nan_watch.h"
#include "model/sites.h"

#define TRIGGERS_MAX_FIRINGS 8 /* of each trigger; a cause that recurs fires once */

struct firing {
    enum trigger trigger;
    const struct operation *operation; /* at fault */
    bool ends_program;                 /* it is --hang that has fired, and none of --on */
};

struct triggers {
    const struct settings *settings;
    unsigned armed; /* enum trigger */
    void (*fire)(void *context, const struct firing *firing);
    void *context;

    /* The state of the run, at a firing too: */
    struct catalog catalog;
    struct joiner joiner; /* has the commands that are in flight */
    struct holdings holdings;
    struct sites sites;
    struct nan_watch nan;

    struct filter filter;
    struct hang_watch hang;
    struct map causes;
    struct map classes; /* of functions, by format */
    unsigned firings[4];
    bool has_ended_program;
};

/* `settings` say what is armed: --on, and --hang. It points into itself, so it must not move. */
void triggers_start(struct triggers *triggers, const struct settings *settings,
                    void (*fire)(void *context, const struct firing *firing), void *context);

void triggers_feed(struct triggers *triggers, const struct event *event);

/* All events up to `now` have been fed. Call it every 50 ms or so, having set `hang.evidence`. */
void triggers_look_for_hang(struct triggers *triggers, uint64_t now);

/* No more is to come. The events' formats must still be there. */
void triggers_finish(struct triggers *triggers);

void triggers_free(struct triggers *triggers);

const char *trigger_name(enum trigger trigger);
