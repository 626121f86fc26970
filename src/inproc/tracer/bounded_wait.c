// SPDX-License-Identifier: MIT
#include "inproc/tracer/bounded_wait.h"

#define LEAST_LIMIT_NS (50 * NS_PER_MS)
#define LEAST_NAP_NS 20000
#define MOST_NAP_NS NS_PER_MS

/* The atomics are relaxed: they guard no data, and an old value only costs time. */

void bounded_wait_reset(struct bounded_wait *wait)
{
    __atomic_store_n(&wait->has_timed_out, false, __ATOMIC_RELAXED);
}

bool bounded_wait_until(struct bounded_wait *wait, bool (*holds)(const void *subject),
                        const void *subject)
{
    uint64_t limit = __atomic_load_n(&wait->limit_ns, __ATOMIC_RELAXED);

    /* Count the time slept, since the clock runs on while the process is stopped. */
    for (uint64_t waited = 0; !holds(subject);) {
        uint64_t nap = min_u64(max_u64(waited / 8, LEAST_NAP_NS), MOST_NAP_NS);

        if (__atomic_load_n(&wait->has_timed_out, __ATOMIC_RELAXED))
            return false;
        if (waited > limit) {
            __atomic_store_n(&wait->has_timed_out, true, __ATOMIC_RELAXED);
            __atomic_store_n(&wait->limit_ns, max_u64(limit / 4, LEAST_LIMIT_NS), __ATOMIC_RELAXED);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = (long)nap}, NULL);
        waited += nap;
    }
    bounded_wait_reset(wait);
    return true;
}
