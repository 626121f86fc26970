// SPDX-License-Identifier: MIT
/*
 * The lock of a stream. It is recursive, and may be held while the driver blocks or flyrec waits,
 * so no thread waits for it for more than a second. A mutex would cost each launch more, and would
 * let a thread that launches in a loop keep the others out.
 */
#pragma once

#include "inproc/tracer/call/call.h"

/* All zero is unlocked. */
struct stream_lock {
    const void *owner;
    unsigned depth;      /* beyond the first; only the owner uses it */
    unsigned contenders; /* threads in stream_lock_contend() */
    unsigned turns;      /* how many contenders have finished, for fairness */
};

/* Does not wait. */
static ALWAYS_INLINE bool stream_lock_try(struct stream_lock *lock)
{
    const void *owner = NULL, *self = &call_context;

    /* Pairs with the release in stream_lock_release(). */
    if (LIKELY(__atomic_compare_exchange_n(&lock->owner, &owner, self, false, __ATOMIC_ACQUIRE,
                                           __ATOMIC_RELAXED)))
        return true;
    if (owner == self)
        lock->depth++;
    return owner == self;
}

/* For stream_lock_take(). */
bool stream_lock_contend(struct stream_lock *lock);

/* False if the lock could not be had within a second. */
static ALWAYS_INLINE bool stream_lock_take(struct stream_lock *lock)
{
    /* Relaxed, as in stream_lock_contend(): the count only serves fairness. */
    return LIKELY(!__atomic_load_n(&lock->contenders, __ATOMIC_RELAXED) && stream_lock_try(lock)) ||
           stream_lock_contend(lock);
}

static ALWAYS_INLINE void stream_lock_release(struct stream_lock *lock)
{
    if (UNLIKELY(lock->depth))
        lock->depth--;
    else
        /* Pairs with the acquire in stream_lock_try(). */
        __atomic_store_n(&lock->owner, NULL, __ATOMIC_RELEASE);
}

/* Pauses between two polls, briefly enough to lengthen the wait by at most a hundredth. */
void pause_after(uint64_t waited_ns);
