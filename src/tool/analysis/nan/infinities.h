// SPDX-License-Identifier: MIT
/*
 * Healthy programs have infinities that they mean, as masks, bounds and seeds. This tells a launch
 * that only passed those on from one that made another beside them. The evidence is where the
 * infinities lie, how many there are, and what the kernel's source can make of its finite inputs.
 */
#pragma once

#include "tool/analysis/nan/step.h"

enum infinity_cause {
    INFINITY_MADE,
    INFINITY_GIVEN,    /* it came from an input */
    INFINITY_CONSTANT, /* it is written out in the kernel's source */
    INFINITY_UNCLEAR,  /* it was made, or else it is one of those */
};

struct infinity_judgement {
    enum infinity_cause cause;
    const struct sighting *given; /* the input that it came from, or may have; or NULL */
};

/* `wrote` is one of the sightings of `output`. */
struct infinity_judgement infinity_judge(const struct step *step, const struct argument_use *output,
                                         const struct sighting *wrote);
