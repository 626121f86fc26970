// SPDX-License-Identifier: MIT
/*
 * The catalog holds a trace's totals and its definitions: the events that describe a process, a
 * device, a program or a kernel once, for later events to refer to. Feed it every event, in any
 * order.
 */
#pragma once

#include "shared/events/parameters.h"
#include "shared/settings/settings.h"
#include "tracedat/event.h"
#include "util/string_map.h"

struct kernel_signature {
    char *name;
    char *symbol;     /* the kernel's name in its binary, or NULL */
    uint64_t program; /* a hash of the program and its build options */
    uint64_t code;    /* the `hash` of the program alone */
    char *text;       /* `parameters` points into this */
    size_t count;
    struct parameter *parameters;
};

/* Start it with catalog_init(). */
struct catalog {
    struct map signatures;
    char **kernel_names; /* without repeats, in order of appearance */
    size_t kernel_count;
    struct string_map names_met;
    /* Copies of the definitions other than signatures, without repeats: */
    struct event **definitions;
    size_t definition_count;
    struct string_map definitions_met;
    struct map binaries;      /* a key for the `hash` of each program that was loaded as a binary */
    struct settings recorded; /* the first process's */
    char *recorded_text;
    struct map settings_by_instance; /* in a merged trace, each file's first process's */

    uint64_t events, lost, calls, launches, operators, messages, offloads, processes;
    uint64_t device_points, device_lost; /* `lost` includes `device_lost` */
    uint64_t system_events, system_lost; /* the parts that are event_is_from_system() */
    uint64_t first_time, last_time;
    bool was_narrowed;      /* a visit of -p has kept calls out of a flight recorder for a time */
    bool has_image;         /* a freestanding device's image was run */
    bool called[API_COUNT]; /* whether the trace has a call of that API */
    const struct api *device_api; /* of the first device that is not of DEFAULT_API; or else that */
    const struct api *no_platform, *not_started; /* an API that failed in that way, or NULL */
    int64_t start_status;                        /* why `not_started` did not start */
    char *untraced;      /* the first function that the program was given untraced, or NULL */
    struct event *fault; /* a copy of the first `fault` event, or NULL */
    char *whole_graph;   /* the first warning that --unroll-graphs has left one whole, or NULL */
    uint64_t whole_graphs;
};

#define CATALOG_MAX_DEFINITIONS 4096

static inline bool event_is_offload(const struct event *event)
{
    return event_is(event, &offload_post_schema) || event_is(event, &offload_end_schema);
}

/* A copy in one block on the heap. */
struct event *event_clone(const struct event *event);

void catalog_init(struct catalog *catalog);
void catalog_feed(struct catalog *catalog, const struct event *event);

/* Like catalog_feed(), but keeps only a definition, and counts nothing. */
void catalog_define(struct catalog *catalog, const struct event *event);

void catalog_free(struct catalog *catalog);

/* The number of lost events that may have been calls or commands. */
static inline uint64_t catalog_host_lost(const struct catalog *catalog)
{
    return catalog->lost - catalog->device_lost - catalog->system_lost;
}

/* Returns the next definition of that type, or NULL, and advances `*index`, which starts at 0. */
const struct event *catalog_next_definition(const struct catalog *catalog,
                                            const struct event_type *schema, size_t *index);

/* Like catalog_next_definition(), but decodes the event. False if there are no more. */
bool catalog_decode_next(const struct catalog *catalog, const struct event_type *schema,
                         size_t *index, void *decoded);

/* What the event's file was recorded with, if the trace is merged; else NULL. */
const struct settings *catalog_settings_of(const struct catalog *catalog,
                                           const struct event *event);

/* NULL if the trace does not define that signature. */
const struct kernel_signature *catalog_signature(const struct catalog *catalog, uint32_t id);
