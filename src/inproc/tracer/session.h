// SPDX-License-Identifier: MIT
/* The state that the preloaded library sets up at the program's first accelerator call. */
#pragma once

#include "shared/settings/selection.h"

#include <pthread.h>

enum session_state {
    SESSION_UNSTARTED,
    SESSION_RECORDING,
    /* Objects are followed, for the probes and for a visit, but nothing is recorded. */
    SESSION_IDLE,
};

extern enum session_state session_state;

/*
 * The settings in force. A visit (visit.h) changes them, and what is derived from them below, while
 * other threads are in their calls. So work that has begun must not depend on their staying the
 * same.
 */
extern const struct settings *session_current_settings;
/* The acquire pairs with the release in session_apply(). */
#define session_settings (*__atomic_load_n(&session_current_settings, __ATOMIC_ACQUIRE))

/* The settings in force between visits. */
extern struct settings session_own_settings;

extern struct call_selection session_offloads;

extern bool session_records_blocks;
extern bool session_captures;   /* started by `flyrec capture` */
extern bool session_inspects;   /* reads whole buffers: for capture, --hash or --nan */
extern bool session_reads_back; /* queues reads of its own: to inspect, or for values */

extern bool session_has_read_back; /* at any time, so that such reads may be pending */

extern bool session_is_standby;  /* it records only during visits, and so misses calls */
extern uint32_t session_changes; /* how often the settings have changed; under the session lock */

/* NULL unless a launcher watches for triggers or for a hang. */
extern struct scoreboard *session_scoreboard;

bool session_start(void);

/* Puts `settings`, which must stay valid, in force. */
void session_apply(const struct settings *settings, bool records);

/* Whether calls are recorded. If not, only the USDT probes may need them. */
static ALWAYS_INLINE bool session_is_recording(void)
{
    /* Pairs with the release in session_apply(). */
    return LIKELY(__atomic_load_n(&session_state, __ATOMIC_ACQUIRE) == SESSION_RECORDING) ||
           session_start();
}

/* Whether the time is within --delay and --duration. */
bool session_window_is_open(void);

/*
 * The session lock guards the tracer's lists. Never call the runtime or the recorder while holding
 * it. It is held across fork, so that a child finds the lists consistent.
 */
void session_lock(void);
void session_unlock(void);

/* For a mutex that is held across calls into the runtime. Gives up after a second. */
bool lock_with_timeout(pthread_mutex_t *mutex);

/* Records a warning about command number `about`, or about OBJECT_NONE. */
void session_warn(int64_t about, const char *format, ...) PRINTF_LIKE(2, 3);
