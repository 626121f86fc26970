// SPDX-License-Identifier: MIT
/* How much time a series of intervals covers, in bounded memory. All zero is empty. */
#pragma once

#include "shared/base/basics.h"

struct busy {
    struct interval *recent;
    size_t count;
    uint64_t settled_ns, settled_until;
};

/* Exact unless an interval comes after tens of thousands that began later; then it is too low. */
void busy_add(struct busy *busy, uint64_t start, uint64_t duration);

/* Returns the total, and frees the rest. */
uint64_t busy_finish(struct busy *busy);
