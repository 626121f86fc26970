// SPDX-License-Identifier: MIT
/* The digest and the abnormal values of a tensor in the host's memory. */
#pragma once

#include "shared/events/tallies.h"

struct strided {
    const uint8_t *data; /* the first element */
    enum scalar_type scalar;
    size_t rank;
    const uint64_t *shape, *strides; /* strides count elements */
};

/* The number of elements from the first to the last, with those that the strides leave out. */
uint64_t strided_extent(const struct strided *tensor);

/*
 * A hash of the elements in row-major order. It is a weighted sum, so that a device can compute it
 * with a framework's own operators: inproc/python/_flyrec/reductions.py must give the same.
 */
uint64_t strided_digest(const struct strided *tensor);

/*
 * Counts the values of each class in `tallies`, which start as zeros. Every NaN counts as
 * VALUE_NAN. `above` is as for scalar_limit(). The type must be floating-point.
 */
void strided_tally(const struct strided *tensor, uint64_t above,
                   struct tally tallies[static VALUE_CLASSES]);
