// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/user_event_epoch.h"

#include "inproc/tracer/session.h"
#include "inproc/tracer/values/hidden_dependencies.h"

/* Under the session lock. */
static size_t unset_user_events, blocked_dependencies;
static uint64_t current_epoch = 1;
static bool has_outside_waits;

static bool has_had_dependencies; /* relaxed: it guards no data */

bool epoch_is_blocked(uint64_t epoch)
{
    if (!epoch)
        return false;
    session_lock();

    bool closed = epoch >= current_epoch;

    session_unlock();
    return closed;
}

uint64_t epoch_of_unseen(void)
{
    return has_outside_waits ? EPOCH_FOREVER : unset_user_events ? current_epoch : 0;
}

void epoch_note_outside_waits(void)
{
    has_outside_waits = true;
}

void epoch_assume_dependencies(void)
{
    __atomic_store_n(&has_had_dependencies, true, __ATOMIC_RELAXED);
}

uint64_t epoch_user_event_created(void)
{
    session_lock();
    unset_user_events++;

    uint64_t epoch = current_epoch;

    session_unlock();
    return epoch;
}

void epoch_user_event_set(void)
{
    session_lock();
    if (--unset_user_events == 0) {
        current_epoch++;
        for (; blocked_dependencies > 0; blocked_dependencies--)
            hidden_dependency_begin();
    }
    session_unlock();
}

void epoch_dependency_begin(uint64_t epoch)
{
    __atomic_store_n(&has_had_dependencies, true, __ATOMIC_RELAXED);
    session_lock();
    if (epoch < current_epoch)
        hidden_dependency_begin();
    blocked_dependencies += epoch == current_epoch;
    session_unlock();
}

void epoch_dependency_end(uint64_t epoch)
{
    session_lock();
    if (epoch < current_epoch)
        hidden_dependency_end();
    blocked_dependencies -= epoch == current_epoch;
    session_unlock();
}

bool epoch_has_had_dependencies(void)
{
    return __atomic_load_n(&has_had_dependencies, __ATOMIC_RELAXED);
}
