// SPDX-License-Identifier: MIT
/* Saves an incident as a folder, which is whole or absent, and on the disk when it is reported. */
#pragma once

#include "tool/analysis/incident/triggers.h"
#include "tool/collect/recent_pages.h"
#include "tool/run/launch.h"

/* Limits for one run. Past either, the oldest incident of the most frequent trigger is removed. */
#define INCIDENTS_KEPT 32
#define INCIDENTS_KEPT_BYTES (256u << 20)

struct saved_incident;

struct incidents {
    /* Set by the caller: */
    const struct launch *launch;
    const struct drain *drain;
    const char *beside; /* incidents go in this path's folder; NULL for the working folder */
    const char *cases;  /* the folder of a capture, or NULL */

    struct recent_pages tail;
    unsigned count, removed;
    struct saved_incident *saved; /* the oldest first */
    size_t saved_count;
};

/* Says what has happened, and where it is saved or why not. */
void incidents_save(struct incidents *incidents, struct triggers *triggers,
                    const struct trigger_hit *firing);

/* At the end: says how many causes were passed over, and how many incidents removed. */
void incidents_conclude(const struct incidents *incidents, const struct triggers *triggers);

void incidents_free(struct incidents *incidents);
