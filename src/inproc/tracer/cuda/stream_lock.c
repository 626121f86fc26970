// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/stream_lock.h"

#include <sched.h>

#define SPIN_NS (20 * NS_PER_MS)
#define LONGEST_NAP_NS NS_PER_MS
#define FAIRNESS_NS (2 * LONGEST_NAP_NS) /* for an earlier contender to wake up */

void pause_after(uint64_t waited_ns)
{
    if (waited_ns < SPIN_NS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = (long)min_u64(waited_ns / 128, LONGEST_NAP_NS)},
                  NULL);
}

/* The atomics are relaxed: they guard no data, and only this thread can make itself the owner. */
bool stream_lock_contend(struct stream_lock *lock)
{
    if (__atomic_load_n(&lock->owner, __ATOMIC_RELAXED) == &call_context)
        return stream_lock_try(lock);

    unsigned turns = __atomic_load_n(&lock->turns, __ATOMIC_RELAXED);
    unsigned ahead = __atomic_fetch_add(&lock->contenders, 1, __ATOMIC_RELAXED);
    bool is_taken = false;

    for (uint64_t start = clock_now(), waited = 0; waited < NS_PER_SECOND;
         waited = clock_now() - start) {
        bool is_next = __atomic_load_n(&lock->turns, __ATOMIC_RELAXED) - turns >= ahead;

        is_taken = (is_next || waited > FAIRNESS_NS) && stream_lock_try(lock);
        if (is_taken)
            break;
        pause_after(waited);
    }
    __atomic_fetch_add(&lock->turns, 1, __ATOMIC_RELAXED);
    __atomic_fetch_sub(&lock->contenders, 1, __ATOMIC_RELAXED);
    return is_taken;
}
