// SPDX-License-Identifier: MIT
/*
 * A wait of flyrec's own, which gives up. What it waits for may in turn be waiting for the program,
 * in a way that no event shows.
 */
#pragma once

#include "shared/base/basics.h"

/* Shared by all waits of one purpose. Initialise `limit_ns` alone. */
struct patience {
    uint64_t limit_ns; /* each wait in vain quarters it, down to 50 ms */
    bool is_spent;     /* the last wait was in vain; there is no other until the condition holds */
};

/* Polls the condition, and returns whether it came to hold. */
bool patience_wait(struct patience *patience, bool (*holds)(const void *subject),
                   const void *subject);

/* Says that whatever held up the last wait is over. */
void patience_renew(struct patience *patience);
