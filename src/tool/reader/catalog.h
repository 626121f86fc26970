// SPDX-License-Identifier: MIT
/* What a trace's definitions say, and its totals. Feed it every event, in any order. */
#pragma once

#include "shared/events/parameters.h"
#include "shared/settings/settings.h"
#include "tracedat/event.h"
#include "util/map.h"

struct kernel_signature {
    char *name;
    char *symbol;     /* the kernel's name in its binary, or NULL */
    uint64_t program; /* a hash of it and of its build's options */
    char *text;       /* what the parameters point into */
    size_t count;
    struct parameter *parameters;
};

/* Start it with catalog_init(). */
struct catalog {
    struct map signatures;
    char **kernel_names; /* each once, in the order met */
    size_t kernel_count;
    struct map names_met;
    /* Copies of those of processes, devices, programs and their trace points: */
    struct event **definitions;
    size_t definition_count;
    struct map definitions_met;
    struct settings recorded; /* the first process's */
    char *recorded_text;
    struct map settings_by_instance; /* in a merged trace, each file's first process's */

    uint64_t events, lost, calls, launches, messages, offloads, processes;
    uint64_t device_points, device_lost; /* the second is a part of `lost` */
    uint64_t first_time, last_time;
    bool has_image;               /* of a freestanding device */
    bool called[API_COUNT];       /* whether the trace has a call of that API */
    const struct api *device_api; /* of the first device that is not of DEFAULT_API; or else that */
    const struct api *no_platform, *not_started; /* an API that failed in that way, or NULL */
    int64_t start_status;                        /* why `not_started` did not start */
    char *untraced;      /* the first function that the program was given untraced, or NULL */
    struct event *fault; /* a copy of the first, or NULL */
};

#define CATALOG_MAX_DEFINITIONS 4096

static inline bool event_is_offload(const struct event *event)
{
    return event_is(event, &offload_post_schema) || event_is(event, &offload_end_schema);
}

void catalog_init(struct catalog *catalog);
void catalog_feed(struct catalog *catalog, const struct event *event);

/* For an event that is not to be counted, but that others may refer to. */
void catalog_define(struct catalog *catalog, const struct event *event);

void catalog_free(struct catalog *catalog);

/* Those of the lost events that may have been of calls or commands. */
static inline uint64_t catalog_host_lost(const struct catalog *catalog)
{
    return catalog->lost - catalog->device_lost;
}

/* The next of `definitions` of that type, from `*index`, which is moved past it; or NULL. */
const struct event *catalog_next_definition(const struct catalog *catalog,
                                            const struct event_type *schema, size_t *index);

/* What the event's file was recorded with, if the trace is merged; else NULL. */
const struct settings *catalog_settings_of(const struct catalog *catalog,
                                           const struct event *event);

/* NULL if its definition is not in the trace. */
const struct kernel_signature *catalog_signature(const struct catalog *catalog, uint32_t id);
