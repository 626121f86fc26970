// SPDX-License-Identifier: MIT
/* Which functions take and give up references to each kind of object. */
#pragma once
#include "schema/events.h"

struct lifetime {
    const char *makers; /* a glob of those whose `result` is a new one, or NULL */
    const char *retain, *release;
};

/* All NULL for a kind that has no references. Memory has events of its own for its making. */
extern const struct lifetime lifetimes[KIND_COUNT];
