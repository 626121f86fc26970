// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/stacks.h"

#include "inproc/tracer/objects/table.h"
#include "inproc/tracer/session.h"

#include <stdlib.h>
#include <unwind.h>

#define KNOWN_BYTES (16u << 20) /* the cache's limit; further stacks are unwound each time */

struct frame {
    const void *const *slot;
    const void *return_address;
};

/* Never changed or freed, once it is in a bucket. */
struct known_stack {
    struct known_stack *next;
    uint32_t site, count;
    struct frame frames[]; /* the innermost first, including flyrec's own */
};

struct stack_bucket {
    struct known_stack *first;
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data)
{
    struct known_stack *stack = data;
    const void *address = (const void *)_Unwind_GetIP(context);

    if (!address || stack->count == STACK_MAX_FRAMES)
        return _URC_END_OF_STACK;
    stack->frames[stack->count++] =
        (struct frame){(const void *const *)_Unwind_GetCFA(context) - 1, address};
    return _URC_NO_REASON;
}

/* Each frame that matches proves that the next one's slot is on the stack, and safe to read. */
static bool is_current(const struct known_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (*stack->frames[i].slot != stack->frames[i].return_address)
            return false;
    return true;
}

/* Frees `stack`. It is not cached if its addresses lie elsewhere (signal frames, arm64). */
static void remember(struct stack_bucket *bucket, struct known_stack *stack)
{
    static size_t known_bytes;
    size_t bytes = sizeof *stack + stack->count * sizeof *stack->frames;
    struct known_stack *kept = bucket && is_current(stack) ? malloc(bytes) : NULL;

    session_lock();
    if (kept && known_bytes < KNOWN_BYTES) {
        known_bytes += bytes;
        stack->next = bucket->first;
        /* Pairs with the acquire in stack_site(). */
        __atomic_store_n(&bucket->first, memcpy(kept, stack, bytes), __ATOMIC_RELEASE);
        kept = NULL;
    }
    session_unlock();
    free(kept);
    free(stack);
}

static __attribute__((noinline)) uint32_t unwind(struct stack_bucket *bucket,
                                                 const void *return_address, const void *outside,
                                                 frame_definer *define)
{
    struct known_stack *stack = calloc(1, sizeof *stack + STACK_MAX_FRAMES * sizeof *stack->frames);
    size_t inner = 0, programs = 0;
    uint32_t site = 0;

    if (!stack)
        return 0;
    _Unwind_Backtrace(take_frame, stack);
    while (inner < stack->count && (const void *)stack->frames[inner].slot < outside)
        inner++;
    stack->count -= (uint32_t)inner;
    memmove(stack->frames, stack->frames + inner, stack->count * sizeof *stack->frames);
    while (programs < stack->count && stack->frames[programs].return_address != return_address)
        programs++;
    for (size_t i = stack->count; i-- > programs;)
        site = define(stack->frames[i].return_address, site);
    stack->site = site;
    remember(bucket, stack);
    return site;
}

__attribute__((noinline)) uint32_t stack_site(const void *return_address, frame_definer *define)
{
    static struct table buckets;
    const void *frame = __builtin_frame_address(0);
    uint64_t key = hash_number((uintptr_t)frame, (uintptr_t)return_address);
    struct stack_bucket *bucket = table_find(&buckets, key);

    /* Pairs with the release in remember(). */
    for (const struct known_stack *known =
             bucket ? __atomic_load_n(&bucket->first, __ATOMIC_ACQUIRE) : NULL;
         known; known = known->next)
        if (is_current(known))
            return known->site;
    return unwind(bucket ? bucket : table_claim(&buckets, key, sizeof *bucket), return_address,
                  frame, define);
}
