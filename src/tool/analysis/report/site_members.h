// SPDX-License-Identifier: MIT
/*
 * The members `site` and `frames` of JSON lines. A command's event has the time at which its call
 * began, so it comes a little before the definition of a new site. From such an event on, lines
 * are held back until the definition has come, or the call has returned without it.
 */
#pragma once

#include "tool/output/printer.h"
#include "tool/reader/sites.h"

struct site_members {
    /* Set by the caller: */
    struct sites *sites;
    struct printer *printer;

    struct map cache; /* the members' text, by the site's id */
    size_t cached_bytes;
    struct map awaited; /* by thread: the id of a site that is not defined yet */
    struct text held;
    struct blank *blanks; /* the places in `held` where members belong */
    size_t blank_count;
};

/* Returns the text to write the event's line to. Call it for each event in turn. */
struct text *site_members_begin_line(struct site_members *members, const struct event *event);

/* Adds the members to a line that has others already, if the event has a site. */
void site_members_add(struct site_members *members, struct text *out, const struct event *event);

/* Prints the lines that are held back. */
void site_members_flush(struct site_members *members);

void site_members_free(struct site_members *members);
