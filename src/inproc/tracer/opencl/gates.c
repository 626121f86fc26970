// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/gates.h"

#include "inproc/tracer/session.h"
#include "inproc/tracer/values/hidden_dependencies.h"

/* Under the session lock. */
static size_t unset_user_events, hazards_behind_gate;
static uint64_t current_gate = 1;

static bool has_had_hazards; /* relaxed: it guards no data */

bool gate_is_closed(uint64_t gate)
{
    if (!gate)
        return false;
    session_lock();

    bool closed = gate >= current_gate;

    session_unlock();
    return closed;
}

uint64_t gate_close(void)
{
    session_lock();
    unset_user_events++;

    uint64_t gate = current_gate;

    session_unlock();
    return gate;
}

void gate_open(void)
{
    session_lock();
    if (--unset_user_events == 0) {
        current_gate++;
        for (; hazards_behind_gate > 0; hazards_behind_gate--)
            hidden_dependency_begin();
    }
    session_unlock();
}

void gated_hazard_begin(uint64_t gate)
{
    __atomic_store_n(&has_had_hazards, true, __ATOMIC_RELAXED);
    session_lock();
    if (gate < current_gate)
        hidden_dependency_begin();
    hazards_behind_gate += gate == current_gate;
    session_unlock();
}

void gated_hazard_end(uint64_t gate)
{
    session_lock();
    if (gate < current_gate)
        hidden_dependency_end();
    hazards_behind_gate -= gate == current_gate;
    session_unlock();
}

bool gated_hazards_have_begun(void)
{
    return __atomic_load_n(&has_had_hazards, __ATOMIC_RELAXED);
}
