// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/objects.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/sites/sites.h"

#include <sched.h>
#include <stdlib.h>

/* A released object's entry is kept until this many new handles of its kind have been seen. */
#define GRACE 65536
#define GRACE_IF_OVERWRITTEN 1024
#define STEPS 4            /* entries that each hand passes for each new handle */
#define CLAIMED UINT64_MAX /* in `idle_since`: a thread is reusing the entry for a new object */

struct table objects;
uint64_t objects_sequence;

/*
 * Entries are recycled by the two-handed clock algorithm, with a circular list for each kind.
 * `marker` marks released entries, and `taker` reuses old marked ones. Under the session lock.
 */
static struct circle {
    struct object *marker, *taker;
    uint64_t handles, size;
} circles[KIND_COUNT];

struct object *object_find_with_retry(uint64_t key)
{
    for (;; sched_yield()) {
        /* Both pair with the releases in recycle(). */
        uint64_t moves = __atomic_load_n(&objects_sequence, __ATOMIC_ACQUIRE);
        struct object *object = table_find(&objects, key);

        if (moves % 2 == 0 && __atomic_load_n(&objects_sequence, __ATOMIC_ACQUIRE) == moves)
            return object;
    }
}

static bool is_in_use(const struct object *object)
{
    const struct object *owner = __atomic_load_n(&object->owner, __ATOMIC_RELAXED);

    return !object_is_released(object) &&
           !(owner && (object_is_released(owner) || owner->number != object->owner_number));
}

/* Sets `idle_since`. False if another thread has claimed the entry, or has changed its mark. */
static bool change_mark(struct object *object, uint64_t from, uint64_t to)
{
    /* Pairs with the release in object_create_numbered(). */
    return from != CLAIMED && __atomic_compare_exchange_n(&object->idle_since, &from, to, false,
                                                          __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static uint64_t mark_of(const struct object *object)
{
    /* Pairs with the release in object_create_numbered(). */
    return __atomic_load_n(&object->idle_since, __ATOMIC_ACQUIRE);
}

static void mark_next(struct circle *circle)
{
    struct object *object = circle->marker = circle->marker->next;
    struct object *parent = __atomic_load_n(&object->parent, __ATOMIC_RELAXED);
    uint64_t mark = mark_of(object);

    if (!is_in_use(object)) {
        change_mark(object, mark, mark ? mark : circle->handles);
        return;
    }
    change_mark(object, mark, 0);
    if (parent)
        change_mark(parent, mark_of(parent), 0);
}

static struct object *claim_idle(struct circle *circle)
{
    uint64_t grace = recorder_overwrites() ? GRACE_IF_OVERWRITTEN : GRACE;
    /* Wait a full round of the marker, so that each live child can unmark its parent. */
    uint64_t age = max_u64(grace, circle->size / (STEPS - 1));

    if (circle->size < grace)
        return NULL;
    for (size_t step = 0; step < STEPS; step++)
        mark_next(circle);
    for (size_t step = 0; step < STEPS; step++) {
        struct object *object = circle->taker = circle->taker->next;
        uint64_t mark = mark_of(object);

        if (mark && mark != CLAIMED && circle->handles - mark >= age && !is_in_use(object) &&
            change_mark(object, mark, CLAIMED))
            return object;
    }
    return NULL;
}

/* Claims the entry that the handle already has. NULL if it has none, or that has been recycled. */
static struct object *claim_own(enum object_kind kind, const void *handle)
{
    for (struct object *object; (object = object_find(kind, handle));) {
        uint64_t mark = mark_of(object);

        if (mark == CLAIMED) {
            /* recycle() holds the lock until it has changed the key, so wait for the lock. */
            session_lock();
            session_unlock();
        } else if (!change_mark(object, mark, CLAIMED)) {
            continue;
        }
        if (__atomic_load_n(&object->key, __ATOMIC_RELAXED) == object_key(kind, handle))
            return object;
        if (mark != CLAIMED)
            __atomic_store_n(&object->idle_since, mark, __ATOMIC_RELAXED);
    }
    return NULL;
}

/*
 * flyrec's entries fill the holes in the heap that the runtime's freed objects leave, so handles
 * seldom repeat. Without recycling, a program that creates and releases objects would grow.
 */
static struct object *recycle(enum object_kind kind, uint64_t key)
{
    struct circle *circle = &circles[kind];

    session_lock();
    circle->handles++;

    struct object *object = table_find(&objects, key) ? NULL : claim_idle(circle);

    if (object) {
        /* Both pair with the acquires in object_find_with_retry(). */
        __atomic_fetch_add(&objects_sequence, 1, __ATOMIC_ACQ_REL);
        table_rekey(&objects, object->key, key);
        __atomic_store_n(&object->key, key, __ATOMIC_RELAXED);
        __atomic_fetch_add(&objects_sequence, 1, __ATOMIC_RELEASE);
    }
    session_unlock();
    return object;
}

static struct object *add(enum object_kind kind, uint64_t key)
{
    struct circle *circle = &circles[kind];
    struct object *object = malloc(sizeof *object);

    if (object)
        *object = (struct object){.key = key, .idle_since = CLAIMED};
    object = table_add(&objects, key, object);
    session_lock();
    /* Insert just behind `taker`, so that it reaches the new entry last. */
    if (object && !object->next) {
        object->next = circle->taker ? circle->taker->next : object;
        *(circle->taker ? &circle->taker->next : &circle->marker) = object;
        circle->taker = object;
        circle->size++;
    }
    session_unlock();
    return object;
}

/* The atomics here are relaxed: the program orders an object's creation before its use. */

struct object *object_create_numbered(enum object_kind kind, const void *handle, int64_t number)
{
    struct object *object = claim_own(kind, handle);

    if (!object)
        object = recycle(kind, object_key(kind, handle));
    if (!object)
        object = add(kind, object_key(kind, handle));
    if (object) {
        __atomic_store_n(&object->parent, NULL, __ATOMIC_RELAXED);
        __atomic_store_n(&object->owner, NULL, __ATOMIC_RELAXED);
        object->number = number;
        __atomic_store_n(&object->borrowed, false, __ATOMIC_RELAXED);
        __atomic_store_n(&object->references, 1, __ATOMIC_RELAXED);
        /* Pairs with the acquires in change_mark() and mark_of(). */
        __atomic_store_n(&object->idle_since, 0, __ATOMIC_RELEASE);
    }
    return object;
}

int64_t object_next_number(enum object_kind kind)
{
    static int64_t created[KIND_COUNT];

    return __atomic_fetch_add(&created[kind], 1, __ATOMIC_RELAXED);
}

struct object *object_create(enum object_kind kind, const void *handle)
{
    return object_create_numbered(kind, handle, object_next_number(kind));
}

void *object_claim_state(struct object *object, size_t size)
{
    if (object && !object->state)
        object->state = calloc(1, size);
    return object ? object->state : NULL;
}

int32_t object_add_references(struct object *object, int32_t change)
{
    return object ? __atomic_add_fetch(&object->references, change, __ATOMIC_RELAXED) : -1;
}

void *object_live_state(enum object_kind kind, const void *handle)
{
    const struct object *object = object_find(kind, handle);

    return object && !object_is_released(object) ? object->state : NULL;
}

void object_mark_borrowed(const void *handle)
{
    for (enum object_kind kind = KIND_CONTEXT; kind <= KIND_PROGRAM; kind++) {
        struct object *object = object_find(kind, handle);

        if (object)
            __atomic_store_n(&object->borrowed, true, __ATOMIC_RELAXED);
    }
}

void object_record_creation(enum object_kind kind, int64_t number, const void *caller)
{
    struct create_event event = {.object = number, .site = site_of(caller), .kind = kind};

    record_event(&create_schema, clock_now(), &event);
}

void object_record_stale_use(enum object_kind kind, int64_t number, const void *caller)
{
    struct stale_event event = {.object = number, .site = site_of(caller), .kind = kind};

    record_event(&stale_schema, clock_now(), &event);
}

void objects_for_each(enum object_kind kind, void (*visit)(struct object *object))
{
    session_lock();

    struct object *object = circles[kind].taker;

    for (uint64_t left = circles[kind].size; left > 0; left--, object = object->next) {
        uint64_t mark = mark_of(object);

        if (!change_mark(object, mark, CLAIMED))
            continue;
        visit(object);
        /* Pairs with the acquires in change_mark() and mark_of(). */
        __atomic_store_n(&object->idle_since, mark, __ATOMIC_RELEASE);
    }
    session_unlock();
}

void object_disown(struct object *object)
{
    object->number = OBJECT_UNKNOWN;
    /* Relaxed, as in object_create_numbered(). No number of retains brings it back to life. */
    __atomic_store_n(&object->borrowed, true, __ATOMIC_RELAXED);
    __atomic_store_n(&object->references, INT32_MIN / 2, __ATOMIC_RELAXED);
}
