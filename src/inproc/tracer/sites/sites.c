// SPDX-License-Identifier: MIT
/*
 * Unwinding takes microseconds, so each thread keeps a cache of the stacks that it has had. It
 * recognises one by finding the same return addresses at the same places on its stack.
 *
 * The known stacks form a tree. A search begins with the one that was first seen at this stack
 * pointer. Where a return address differs, the address that is there names the branch to go on
 * with. Stacks that have Python frames hang below their native stack, by a hash of those frames.
 */
#include "inproc/tracer/sites/sites.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/sites/key.h"
#include "inproc/tracer/sites/native_module.h"
#include "inproc/tracer/sites/python.h"
#include "inproc/tracer/sites/stack_definition.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* A thread's cache is emptied when it has this much, or when its new definitions do. */
#define CACHE_BYTES (4u << 20)

struct known_stack {
    struct map_entry entry;
    struct known_stack *older;
    struct definition *definition; /* held; NULL if it has only been seen below Python frames */
    uint32_t site, count;
    struct stack_slot slots[]; /* those that the stacks above it in the tree have not checked */
};

struct stack_cache {
    struct entry_map by_key;
    struct known_stack *newest;
    size_t bytes, defined_bytes;
    uint64_t closes; /* native_module_closes, for which the stacks hold */
};

/* Where a search of the tree has ended. */
struct search {
    struct known_stack *found; /* or NULL */
    uint64_t key;              /* of the stack that was found, or that is missing */
    const void *checked;       /* the highest slot that has matched */
};

static __thread struct stack_cache cache __attribute__((tls_model("initial-exec")));
static pthread_key_t exit_key;
static bool has_exit_key;

static void empty_cache(void *unused)
{
    (void)unused;
    for (struct known_stack *stack; (stack = cache.newest); free(stack)) {
        cache.newest = stack->older;
        definition_release(stack->definition);
    }
    free(cache.by_key.buckets);
    cache = (struct stack_cache){0};
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, empty_cache) == 0;
}

/* Relaxed: see dlclose(). */
static ALWAYS_INLINE uint64_t closes_so_far(void)
{
    return __atomic_load_n(&native_module_closes, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE struct known_stack *find(uint64_t key)
{
    return (struct known_stack *)entry_map_find(&cache.by_key, key);
}

/* Each slot that matches proves that the next one is safe to read; see struct native_stack. */
static ALWAYS_INLINE struct search search_native(const void *frame, const void *return_address)
{
    struct search search = {.key =
                                key_with(key_with(0, (uintptr_t)frame), (uintptr_t)return_address)};

    while ((search.found = find(search.key))) {
        const struct stack_slot *slot = search.found->slots, *end = slot + search.found->count;

        while (slot < end && *slot->place == slot->value)
            slot++;
        if (slot == end)
            break;
        if (slot > search.found->slots)
            search.checked = slot[-1].place;
        search.key = key_with(key_with(search.key, (uintptr_t)slot->place), *slot->place);
    }
    return search;
}

/* Returns NULL without memory. */
static struct known_stack *remember(uint64_t key, const struct stack_slot *slots, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t bytes = sizeof(struct known_stack) + count * sizeof *slots;
    struct known_stack *stack = malloc(bytes);

    if (!stack)
        return NULL;
    *stack =
        (struct known_stack){.entry.key = key, .older = cache.newest, .count = (uint32_t)count};
    if (count)
        memcpy(stack->slots, slots, count * sizeof *slots);
    if (!entry_map_add(&cache.by_key, &stack->entry)) {
        free(stack);
        return NULL;
    }
    pthread_once(&once, create_exit_key);
    if (has_exit_key && !cache.newest)
        pthread_setspecific(exit_key, &cache);
    cache.newest = stack;
    cache.bytes += bytes;
    return stack;
}

/* Returns the place in the tree for the thread's present stack; NULL without memory. */
static struct known_stack *make_place(const void *frame, const void *return_address,
                                      const struct native_stack *native)
{
    struct search search = search_native(frame, return_address);
    uint64_t python = python_stack_key();
    size_t first = 0;

    while (first < native->slot_count && (const void *)native->slots[first].place <= search.checked)
        first++;
    if (!search.found)
        search.found = remember(search.key, native->slots + first, native->slot_count - first);
    if (!search.found || !python)
        return search.found;

    struct known_stack *known = find(key_with(search.key, python));

    return known ? known : remember(key_with(search.key, python), NULL, 0);
}

static __attribute__((noinline, cold)) uint32_t learn_stack(const void *frame,
                                                            const void *return_address)
{
    int saved_errno = errno;
    uint64_t closes = closes_so_far();
    struct native_stack *native = native_stack_unwind(frame, return_address);

    if (cache.closes != closes || cache.bytes > CACHE_BYTES ||
        cache.defined_bytes > min_u64(CACHE_BYTES, recorder_room_for_definitions()))
        empty_cache(NULL);
    cache.closes = closes;

    /* This comes first, since it may find the interpreter. */
    struct definition *definition = native ? stack_define(native, &cache.defined_bytes) : NULL;
    struct known_stack *known = definition ? make_place(frame, return_address, native) : NULL;
    uint32_t site = stack_site_number(definition);

    if (known && !known->definition) {
        known->definition = definition;
        known->site = site;
    } else {
        definition_release(definition);
    }
    free(native);
    errno = saved_errno;
    return site;
}

/* The cache's entry for the thread's present stack, or NULL. */
static ALWAYS_INLINE const struct known_stack *recognise(const void *frame,
                                                         const void *return_address)
{
    struct search search = search_native(frame, return_address);
    uint64_t python = search.found ? python_stack_key() : 0;

    return python ? find(key_with(search.key, python)) : search.found;
}

__attribute__((noinline)) uint32_t site_of(const void *return_address)
{
    const void *frame = __builtin_frame_address(0);
    const struct known_stack *known =
        LIKELY(cache.closes == closes_so_far()) ? recognise(frame, return_address) : NULL;

    if (LIKELY(known && known->definition))
        return known->site;

    uint32_t site = learn_stack(frame, return_address);

    /* A tail call would give up the frame that the unwinder starts from. */
    __asm__ volatile("" ::: "memory");
    return site;
}

__attribute__((noinline)) struct definition *site_hold(const void *return_address)
{
    const void *frame = __builtin_frame_address(0);
    const struct known_stack *known =
        LIKELY(cache.closes == closes_so_far()) ? recognise(frame, return_address) : NULL;

    if (!known || !known->definition) {
        learn_stack(frame, return_address);
        known = recognise(frame, return_address);
    }
    if (!known)
        return NULL;
    definition_hold(known->definition);
    return known->definition;
}
