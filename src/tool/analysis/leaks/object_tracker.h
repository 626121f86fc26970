// SPDX-License-Identifier: MIT
/*
 * Follows the program's references to its objects: what it never released, what it used after
 * releasing it, and how much memory it held. Feed it every event, in order.
 */
#pragma once
#include "tool/reader/catalog.h"

#define TRACKER_REMEMBERED 65536  /* released objects, so that a later use can name their sites */
#define TRACKER_MAX_MISUSES 10000 /* uses after release that differ in object or site */

struct tracked_object {
    uint64_t key, order;
    enum object_kind kind;
    enum memory_kind memory_kind;
    int64_t id;
    int32_t pid;
    const struct instance *instance;
    uint64_t created_ns, bytes;
    const char *created_by;
    const struct api *api; /* of that function; NULL if the call is not in the trace */
    const char *name;      /* of a block */
    uint32_t site, release_site;
    uint64_t retains, releases;

    bool is_part;    /* a sub-buffer, a view or a block, whose bytes are its parent's */
    bool is_block;   /* handed out by a pooling allocator */
    uint64_t parent; /* the parent's key */
    uint64_t holds;  /* keep the memory alive: one of the program's, and one for each part */
    bool counted;    /* the program's hold is among `holds` */
    bool remembered, is_gone, went_with_context;
};

struct misuse {
    struct tracked_object object; /* only kind, id and pid, if it is no longer remembered */
    const char *function;
    uint32_t site;
    uint64_t count;
};

/* All zero is empty. The names of functions are the formats', which must outlive it. */
struct tracker {
    /* Optional: called once for each object that is new, and once with the time when it is gone. */
    void (*on_new)(void *context, const struct tracked_object *object);
    void (*on_gone)(void *context, const struct tracked_object *object, uint64_t time);
    void *context;

    struct misuse **misuses;
    size_t misuse_count;
    uint64_t created;
    uint64_t peak_bytes; /* of any one process */
    uint32_t peak_site;  /* the site and the process of the allocation that reached the peak */
    int32_t peak_pid;
    uint64_t peak_block_bytes; /* the most that pools had handed out while the peak lasted */
    uint64_t peak_order;       /* the `order` of the allocation or block that set both peaks */

    struct map objects, threads, held_bytes, block_bytes, misuses_met, block_names;
    uint64_t *released;
    size_t release_count;
};

void tracker_feed(struct tracker *tracker, const struct event *event);

/* Whether the recording has the calls that release this kind. If not, none of it is a leak. */
bool tracker_follows(const struct catalog *catalog, enum object_kind kind);

/* The objects that were never released, as an array on the heap, in the order of creation. */
struct tracked_object **tracker_leaks(const struct tracker *tracker, const struct catalog *catalog,
                                      size_t *count);

/* Like tracker_leaks(), for all objects that are not gone, whether they are leaks or not. */
struct tracked_object **tracker_remaining(const struct tracker *tracker, size_t *count);

/*
 * Like tracker_leaks(), for the objects that exist now. That includes memory which only its parts
 * keep alive, and excludes memory that was destroyed with its context.
 */
struct tracked_object **tracker_live(const struct tracker *tracker, const struct catalog *catalog,
                                     size_t *count);

/* The device memory that the event's process holds now. */
uint64_t tracker_held_bytes(const struct tracker *tracker, const struct event *event);

static inline uint64_t tracker_device_bytes(const struct tracked_object *object)
{
    return object->is_part || object->memory_kind == MEMORY_PINNED ? 0 : object->bytes;
}

/* "buffer", "image", "event" and so on. */
const char *tracker_kind_name(const struct tracked_object *object);

void tracker_free(struct tracker *tracker);
