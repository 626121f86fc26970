// SPDX-License-Identifier: MIT
/*
 * A wait of flyrec's own, which gives up. What it waits for may in turn be waiting for the program,
 * in a way that no event shows.
 */
#pragma once

#include "shared/base/basics.h"

/* Shared by all waits of one purpose. Initialise `limit_ns` alone. */
struct bounded_wait {
    uint64_t limit_ns;  /* each wait in vain quarters it, down to 50 ms */
    bool has_timed_out; /* the last wait was in vain; there is no other until the condition holds */
};

/* Polls the condition, and returns whether it came to hold. */
bool bounded_wait_until(struct bounded_wait *patience, bool (*holds)(const void *subject),
                        const void *subject);

/* Says that whatever held up the last wait is over. */
void bounded_wait_reset(struct bounded_wait *patience);
