// SPDX-License-Identifier: MIT
#include "unit.h"

#include "inproc/tracer/objects/objects.h"

#include <pthread.h>

#define LIVE 64
#define ROUNDS 500000
#define THREADS 3

struct churner {
    uintptr_t first_handle;
    uint64_t seed;
    size_t wrong;
};

/* Mostly a handle that has never been seen, but also ones that were released long or just now. */
static const void *next_handle(struct churner *churner, size_t slot, uintptr_t round)
{
    churner->seed = churner->seed * 6364136223846793005u + 1442695040888963407u;

    uintptr_t age = (churner->seed >> 60) == 0 ? (churner->seed >> 20) % (round + 1) : 0;

    return (const void *)(churner->first_handle + ((round - age) * LIVE + slot) * 16);
}

static void *churn(void *data)
{
    struct churner *churner = data;
    const void *handles[LIVE] = {0};
    int64_t numbers[LIVE] = {0};

    for (uintptr_t round = 0; round < ROUNDS; round++) {
        size_t slot = round % LIVE;

        if (handles[slot]) {
            churner->wrong += object_number(KIND_MEMORY, handles[slot]) != numbers[slot];
            object_add_references(object_find(KIND_MEMORY, handles[slot]), -1);
        }
        handles[slot] = next_handle(churner, slot, round / LIVE);
        numbers[slot] = object_create(KIND_MEMORY, handles[slot])->number;
    }
    return NULL;
}

TEST(live_objects_are_always_found_while_released_ones_are_recycled)
{
    static char whole, piece, released;
    struct object *parent = object_create(KIND_MEMORY, &whole);
    struct object *part = object_create(KIND_MEMORY, &piece);
    struct churner churners[THREADS];
    pthread_t threads[THREADS];

    part->parent = parent;
    object_add_references(parent, -1);
    object_add_references(object_create(KIND_MEMORY, &released), -1);
    for (size_t i = 0; i < THREADS; i++) {
        churners[i] = (struct churner){.first_handle = (i + 1) << 40, .seed = random_bits()};
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &churners[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(churners[i].wrong, 0);
    }
    assert_in_range(objects.used, 65536, 3 * 65536);
    assert_ptr_equal(object_find(KIND_MEMORY, &whole), parent);
    assert_ptr_equal(object_find(KIND_MEMORY, &piece), part);
    assert_null(object_find(KIND_MEMORY, &released));
}

RUN(cmocka_unit_test(live_objects_are_always_found_while_released_ones_are_recycled))
