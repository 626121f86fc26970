// SPDX-License-Identifier: MIT
#include "intercept/objects.h"

#include <stdlib.h>

struct table objects;

/* The atomics here are relaxed: the program orders an object's creation before its use. */

struct object *object_create_numbered(enum object_kind kind, const void *handle, int64_t number)
{
    struct object *object = object_find(kind, handle);

    if (!object)
        object = table_add(&objects, object_key(kind, handle), calloc(1, sizeof *object));
    if (object) {
        object->number = number;
        __atomic_store_n(&object->references, 1, __ATOMIC_RELAXED);
    }
    return object;
}

struct object *object_create(enum object_kind kind, const void *handle)
{
    static int64_t created[KIND_COUNT];

    return object_create_numbered(kind, handle,
                                  __atomic_fetch_add(&created[kind], 1, __ATOMIC_RELAXED));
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

bool object_is_released(const struct object *object)
{
    return __atomic_load_n(&object->references, __ATOMIC_RELAXED) <= 0;
}
