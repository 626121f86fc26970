// SPDX-License-Identifier: MIT
#include "shared/arena/request.h"

#include "shared/arena/override.h"

void request_offer(const struct arena *arena)
{
    /* Volatile, so that the text stays whole in the library's file. */
    static const char *volatile taker = REQUEST_TAKER;

    memcpy(arena_request(arena)->taker, taker, sizeof REQUEST_TAKER);
}

uint32_t request_visit(const struct arena *arena)
{
    struct arena_request *request = arena_request(arena);
    /* Pairs with the release in request_post(). */
    uint32_t visit = __atomic_load_n(&request->visit, __ATOMIC_ACQUIRE);

    if (!visit || visit == overrides_generation(arena))
        return visit;
    /* Its collector was killed. Relaxed: an empty request guards no data. */
    __atomic_compare_exchange_n(&request->visit, &visit, 0, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return 0;
}

bool request_read(const struct arena *arena, uint32_t visit, char *text, size_t size)
{
    const struct arena_request *request = arena_request(arena);

    size = min_u64(size, sizeof request->settings);
    memcpy(text, request->settings, size);
    text[size - 1] = '\0';
    /* Pairs with the fence in request_post(), as in a seqlock. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return request_visit(arena) == visit;
}

/* Relaxed, here and in request_was_answered(): it only chooses a message. */
void request_answer(const struct arena *arena, uint32_t visit)
{
    __atomic_store_n(&arena_request(arena)->answered, visit, __ATOMIC_RELAXED);
}

bool request_was_answered(const struct arena *arena)
{
    return __atomic_load_n(&arena_request(arena)->answered, __ATOMIC_RELAXED) ==
           overrides_generation(arena);
}

void request_post(const struct arena *arena, const char *text)
{
    struct arena_request *request = arena_request(arena);

    request_withdraw(arena);
    /* Pairs with the fence in request_read(). */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(request->settings, text, strlen(text) + 1);
    /* Pairs with the acquire in request_visit(). */
    __atomic_store_n(&request->visit, overrides_generation(arena), __ATOMIC_RELEASE);
}

void request_withdraw(const struct arena *arena)
{
    /* Relaxed: an empty request guards no data. */
    __atomic_store_n(&arena_request(arena)->visit, 0, __ATOMIC_RELAXED);
}
