// SPDX-License-Identifier: MIT
#include "inproc/tracer/session.h"

#include "inproc/recorder/process.h"
#include "inproc/recorder/recorder.h"
#include "inproc/tracer/triggers/allocation_totals.h"
#include "inproc/tracer/triggers/in_flight.h"
#include "shared/events/events.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

enum session_state session_state;
struct settings session_settings;
struct call_selection session_offloads;
bool session_records_blocks, session_captures, session_inspects, session_reads_back;
struct scoreboard *session_scoreboard;

static struct OWN_CACHE_LINE {
    pthread_mutex_t mutex;
} lock = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};

void session_lock(void)
{
    pthread_mutex_lock(&lock.mutex);
}

void session_unlock(void)
{
    pthread_mutex_unlock(&lock.mutex);
}

bool session_window_is_open(void)
{
    return !settings_have_window(&session_settings) || recorder_window_is_open();
}

bool lock_with_timeout(pthread_mutex_t *mutex)
{
    struct timespec deadline;

    if (pthread_mutex_trylock(mutex) == 0)
        return true;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_mutex_timedlock(mutex, &deadline) == 0;
}

static void begin_child(void)
{
    in_flight_forget_parent();
    allocation_totals_forget_parent();
    session_unlock();
}

static bool start_recording(void)
{
    const struct settings *settings = recorder_start();

    if (!settings)
        return false;
    session_settings = *settings;
    session_offloads = selection_of_offloads(settings);
    session_records_blocks = selection_to_record(settings, "clCreateSubBuffer").succeeded;
    session_captures = recorder_capture_flags() & ARENA_CAPTURES;
    session_inspects = session_captures || settings->hash || settings->nan;
    session_reads_back = session_inspects || settings->values;
    session_scoreboard = scoreboard_open(&process_arena);
    /* Clear what this process listed on the scoreboard before an exec. */
    if (session_scoreboard)
        scoreboard_sweep(session_scoreboard, process_self());
    return pthread_atfork(session_lock, session_unlock, begin_child) == 0;
}

static void start(void)
{
    int saved_errno = errno;

    /* Pairs with the acquires in session_is_recording() and session_start(). */
    __atomic_store_n(&session_state, start_recording() ? SESSION_RECORDING : SESSION_OFF,
                     __ATOMIC_RELEASE);
    errno = saved_errno;
}

bool session_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    /* Pairs with the release in start(). */
    if (__atomic_load_n(&session_state, __ATOMIC_ACQUIRE) == SESSION_UNSTARTED)
        pthread_once(&once, start);
    return session_state == SESSION_RECORDING;
}

void session_warn(int64_t about, const char *format, ...)
{
    char message[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    record_event(&warning_schema, clock_now(),
                 &(struct warning_event){.about = about, .message = string_span(message)});
}
