// SPDX-License-Identifier: MIT
#include "intercept/objects.h"

#include "intercept/sites.h"
#include "recorder/recorder.h"

#include <stdlib.h>

struct table objects;

/* The atomics here are relaxed: the program orders an object's creation before its use. */

struct object *object_create_numbered(enum object_kind kind, const void *handle, int64_t number)
{
    struct object *object = object_find(kind, handle);

    if (!object)
        object = table_claim(&objects, object_key(kind, handle), sizeof *object);
    if (object) {
        object->number = number;
        __atomic_store_n(&object->lent, false, __ATOMIC_RELAXED);
        __atomic_store_n(&object->references, 1, __ATOMIC_RELAXED);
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

void object_lend(const void *handle)
{
    for (enum object_kind kind = KIND_CONTEXT; kind <= KIND_PROGRAM; kind++) {
        struct object *object = object_find(kind, handle);

        if (object)
            __atomic_store_n(&object->lent, true, __ATOMIC_RELAXED);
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
