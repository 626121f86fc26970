// SPDX-License-Identifier: MIT
/*
 * What flyrec knows of the runtime's objects, by handle. An entry is never freed: it stays as a
 * record of the release until the runtime gives the same handle to a new object of that kind, or
 * until so many other handles have come that it is recycled for one of those.
 */
#pragma once

#include "inproc/tracer/objects/table.h"
#include "shared/events/events.h"

struct object {
    int64_t number;
    int32_t references; /* the program's own */
    bool borrowed;      /* a query has named it, so the program may use it without a reference */
    void *state;        /* of the kind's module; outlives the object, for the next to reuse */
    void *cuda_state; /* apart from that, since a handle of one API may come back as the other's */
    uint64_t key;
    /* Optional, for the kind's module to set: */
    struct object *parent;      /* is not recycled while this one is in use */
    const struct object *owner; /* this one ends with it, if it still has `owner_number` */
    int64_t owner_number;
    /* For recycling: */
    struct object *next;
    uint64_t idle_since; /* the count of its kind's handles when it was found released; or 0 */
};

extern struct table objects;
extern uint64_t objects_sequence; /* odd while an entry is being recycled; 0 before the first */

static ALWAYS_INLINE uint64_t object_key(enum object_kind kind, const void *handle)
{
    return (uintptr_t)handle * KIND_COUNT + kind;
}

struct object *object_find_with_retry(uint64_t key);

static ALWAYS_INLINE struct object *object_find(enum object_kind kind, const void *handle)
{
    uint64_t key = object_key(kind, handle);
    struct object *object = table_find(&objects, key);

    /* Relaxed: table_find() has acquired what recycle() did before it changed the table. */
    return LIKELY(!__atomic_load_n(&objects_sequence, __ATOMIC_RELAXED))
               ? object
               : object_find_with_retry(key);
}

/* What a trace calls the handle. */
static ALWAYS_INLINE int64_t object_number(enum object_kind kind, const void *handle)
{
    const struct object *object = handle ? object_find(kind, handle) : NULL;

    return object ? object->number : handle ? OBJECT_UNKNOWN : OBJECT_NONE;
}

/* The atomics here are relaxed, as in objects.c. */
static ALWAYS_INLINE bool object_is_released(const struct object *object)
{
    return __atomic_load_n(&object->references, __ATOMIC_RELAXED) <= 0;
}

/* Whether to use it now is to use it after its release. */
static ALWAYS_INLINE bool object_is_stale(const struct object *object)
{
    return object_is_released(object) && !__atomic_load_n(&object->borrowed, __ATOMIC_RELAXED);
}

/* The runtime has given this handle to the program, in answer to a query. */
void object_mark_borrowed(const void *handle);

/* Records that the call which returns to `caller` has made the object, or was given a stale one. */
void object_record_creation(enum object_kind kind, int64_t number, const void *caller);
void object_record_stale_use(enum object_kind kind, int64_t number, const void *caller);

static ALWAYS_INLINE void *object_state(enum object_kind kind, const void *handle)
{
    const struct object *object = object_find(kind, handle);

    return object ? object->state : NULL;
}

int64_t object_next_number(enum object_kind kind);

/* Gives a new object the next number of its kind. NULL without memory. */
struct object *object_create(enum object_kind kind, const void *handle);

struct object *object_create_numbered(enum object_kind kind, const void *handle, int64_t number);

/* The state that the handle's last object left, or else zeroed memory; NULL if `object` is. */
void *object_claim_state(struct object *object, size_t size);

/* Returns how many references the program then has; -1 if `object` is NULL. */
int32_t object_add_references(struct object *object, int32_t change);

/*
 * NULL once it is released too: the handle may then be dead, or an untraced function's new
 * object.
 */
void *object_live_state(enum object_kind kind, const void *handle);
