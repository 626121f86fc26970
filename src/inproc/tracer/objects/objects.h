// SPDX-License-Identifier: MIT
/*
 * What flyrec knows of the runtime's objects, by handle. An entry is never freed. After a release
 * it stays, so that a late use can be reported, until the runtime reuses the handle for that kind
 * of object, or until the entry is old enough to be recycled for another handle.
 */
#pragma once

#include "inproc/tracer/objects/table.h"
#include "shared/events/events.h"

struct object {
    int64_t number;
    int32_t references; /* those that the program holds */
    bool borrowed;      /* returned by a query, so usable without a reference */
    void *state;        /* depends on the kind; reused by the entry's next object */
    void *cuda_state;   /* separate, since a handle of one API may recur in the other */
    uint64_t key;
    /* Optional, and set by the code for the object's kind: */
    struct object *parent;      /* is not recycled while this object is in use */
    const struct object *owner; /* this object is dead once its owner is released or renumbered */
    int64_t owner_number;
    /* For recycling: */
    struct object *next;
    uint64_t idle_since; /* its kind's count of new handles when it was found released; or 0 */
};

extern struct table objects;
/* A seqlock: odd while an entry is recycled; 0 before the first. */
extern uint64_t objects_sequence;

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

/* Like object_find(), but it calls no function. In return it may give NULL for a known handle,
 * while some entry is being recycled. */
static ALWAYS_INLINE struct object *object_guess(enum object_kind kind, const void *handle)
{
    uint64_t key = object_key(kind, handle);
    struct object *object = table_find(&objects, key);

    /* Relaxed: the entry of a handle that the program holds keeps its key. */
    return object && __atomic_load_n(&object->key, __ATOMIC_RELAXED) == key ? object : NULL;
}

/* The number by which the trace refers to the handle. */
static ALWAYS_INLINE int64_t object_number(enum object_kind kind, const void *handle)
{
    const struct object *object = handle ? object_find(kind, handle) : NULL;

    return object ? object->number : handle ? OBJECT_UNKNOWN : OBJECT_NONE;
}

/* Relaxed: the program orders an object's creation before its use. */
static ALWAYS_INLINE bool object_is_released(const struct object *object)
{
    return __atomic_load_n(&object->references, __ATOMIC_RELAXED) <= 0;
}

/* Whether using the object now would be a use after release. */
static ALWAYS_INLINE bool object_is_stale(const struct object *object)
{
    return object_is_released(object) && !__atomic_load_n(&object->borrowed, __ATOMIC_RELAXED);
}

/* The runtime has given this handle to the program, in answer to a query. */
void object_mark_borrowed(const void *handle);

/* Record that the call at `caller` has created the object, or has used it after its release. */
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

/* The state that the entry's last object left, or else zeroed memory. NULL if `object` is NULL. */
void *object_claim_state(struct object *object, size_t size);

/* Returns how many references the program then has; -1 if `object` is NULL. */
int32_t object_add_references(struct object *object, int32_t change);

/* Like object_state(), but NULL after the release: an untraced call may have reused the handle. */
void *object_live_state(enum object_kind kind, const void *handle);

/* Calls `visit`, under the session lock, for each entry of the kind that is not being made. */
void objects_for_each(enum object_kind kind, void (*visit)(struct object *object));

/* For a released object whose handle may have been reused unseen: the handle becomes unknown. */
void object_disown(struct object *object);
