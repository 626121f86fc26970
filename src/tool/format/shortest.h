// SPDX-License-Identifier: MIT
/* Finds the shortest decimal form of a number without printing it and reading it back. */
#pragma once

#include "util/text.h"

struct neighbourhood {
    double value; /* finite, and not 0 */
    /* The distances to the next values of its type, towards 0 and away from it. */
    double below, above;
};

/*
 * Adds what "%.*g" gives for the first precision, from `digits` on, whose result is nearer to the
 * value than to its neighbours. Adds nothing, and returns false, in the few cases that lie too near
 * a boundary to be decided with the precision of a long double.
 */
bool shortest_add(struct text *out, struct neighbourhood number, int digits);
