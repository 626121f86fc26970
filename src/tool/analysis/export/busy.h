// SPDX-License-Identifier: MIT
/* How much time a series of intervals covers, in bounded memory. A zeroed struct is empty. */
#pragma once

#include "shared/base/basics.h"

struct busy {
    struct interval *recent; /* not yet added to `settled_ns` */
    size_t count;
    uint64_t settled_ns, settled_until; /* the time that older intervals cover, and their end */
};

/* The total is exact, unless an interval is out of order by tens of thousands; then it is low. */
void busy_add(struct busy *busy, uint64_t start, uint64_t duration);

/* Returns the total, and frees the intervals. */
uint64_t busy_finish(struct busy *busy);
