// SPDX-License-Identifier: MIT
/* Which functions take and give up references to each kind of object. */
#pragma once

#include "shared/events/events.h"

/* The names of retain and release are also the beginnings of their extensions' names. */
struct lifetime {
    enum object_kind kind;
    const char *makers;           /* a glob of those whose `result` is a new one, or NULL */
    const char *retain, *release; /* the first may be NULL */
    const char *noun;             /* where the API has a word of its own */
};

/* It ends with KIND_NONE. Memory has events of its own for its making. */
extern const struct lifetime lifetimes[];

/* Whether two functions are of one API. */
static inline bool same_api(const char *function, const char *other)
{
    return strncmp(function, other, 2) == 0;
}
