// SPDX-License-Identifier: MIT
/*
 * A visit is the time for which `flyrec -p` has a running program trace with its settings
 * (shared/arena/request.h). No thread or signal waits for one. The calls that queue commands or
 * wait for them look for a request, and during a visit every call checks that its collector still
 * lives.
 */
#pragma once

#include "shared/base/basics.h"

/* Points at the request's number, which is 0 unless a collector has asked for a visit. */
extern const uint32_t *visit_request __attribute__((visibility("hidden")));

extern uint32_t visit_in_force; /* that number, or 0 */

/* The loads here are relaxed: visit_follow_request() looks again. */
static ALWAYS_INLINE uint32_t visit_requested(void)
{
    return __atomic_load_n(visit_request, __ATOMIC_RELAXED);
}

static ALWAYS_INLINE uint32_t visit_current(void)
{
    return __atomic_load_n(&visit_in_force, __ATOMIC_RELAXED);
}

/* Whether the settings in force are a visit's. */
bool visit_has_begun(void);

/* Starts to look for requests, unless the arena is a launcher's. Call it as the session starts. */
void visits_allow(void);
bool visits_are_allowed(void);

void visit_follow_request(void);

/* Begins or ends a visit, if that is due. Hold no lock of the recorder's, nor the session lock. */
static ALWAYS_INLINE void visit_poll(void)
{
    if (UNLIKELY(visit_requested() | visit_current()))
        visit_follow_request();
}

/* A part of the tracer whose state depends on visits. Either function may be NULL. */
struct visit_listener {
    struct visit_listener *next;
    /* Runs before a visit's settings hold, to give up what may be out of date. */
    void (*prepare)(void);
    /* Runs last, when a visit has begun or ended. */
    void (*follow)(void);
};

/* Call from a constructor. */
void visit_listen(struct visit_listener *listener);
