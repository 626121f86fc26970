// SPDX-License-Identifier: MIT
/* Sleeping on, and waking through, a counter in memory that processes share. */
#pragma once

#include "shared/base/basics.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Read this before looking for work, and pass it to futex_sleep(). */
static inline uint32_t futex_read(const uint32_t *counter)
{
    /* Pairs with the release in futex_signal(). */
    return __atomic_load_n(counter, __ATOMIC_ACQUIRE);
}

/* Returns when the counter is no longer `seen`, at a signal, or after `timeout_ns`. */
static inline void futex_sleep(uint32_t *counter, uint32_t seen, uint64_t timeout_ns)
{
    struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND),
                               (long)(timeout_ns % NS_PER_SECOND)};

    syscall(SYS_futex, counter, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

/* Safe in a signal handler. */
static inline void futex_signal(uint32_t *counter)
{
    /* Pairs with the acquire in futex_read(). */
    __atomic_fetch_add(counter, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, counter, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
