// SPDX-License-Identifier: MIT
#include "inproc/tracer/session.h"

#include "inproc/recorder/process.h"
#include "inproc/recorder/recorder.h"
#include "inproc/tracer/triggers/allocation_totals.h"
#include "inproc/tracer/triggers/in_flight.h"
#include "inproc/tracer/visit.h"
#include "shared/events/events.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

enum session_state session_state;
struct settings session_own_settings;
const struct settings *session_current_settings = &session_own_settings;
struct call_selection session_offloads;
bool session_records_blocks, session_captures, session_inspects, session_reads_back;
bool session_has_read_back, session_is_standby;
uint32_t session_changes;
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
    const struct settings *settings = &session_settings;

    return !settings_have_window(settings) || recorder_window_is_open(settings);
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

void session_apply(const struct settings *settings, bool records)
{
    session_lock();
    session_changes++;
    /* Pairs with the acquire in `session_settings`. */
    __atomic_store_n(&session_current_settings, settings, __ATOMIC_RELEASE);
    session_offloads = records ? selection_of_offloads(settings) : (struct call_selection){0};
    session_records_blocks =
        records && selection_to_record(settings, "clCreateSubBuffer").succeeded;
    session_inspects = session_captures || settings->hash || settings->nan;
    session_has_read_back |= session_inspects || settings->values;
    session_reads_back = session_inspects || settings->values;
    /* Pairs with the acquires in session_is_recording() and session_start(). */
    __atomic_store_n(&session_state, records ? SESSION_RECORDING : SESSION_IDLE, __ATOMIC_RELEASE);
    session_unlock();
}

/* Of its variables, an idle program heeds only those that a visit could not make up for. */
static void choose_idle_settings(const struct settings *given)
{
    static const enum setting heeded[] = {SETTING_TYPE, SETTING_DEVICE_TIMES, SETTING_SUB_MODE,
                                          SETTING_DEVICE_BUFFER};
    struct error ignored;

    settings_init(&session_own_settings);
    for (size_t i = 0; given && i < COUNT_OF(heeded); i++)
        if (given->text[heeded[i]])
            settings_set(&session_own_settings, heeded[i], given->text[heeded[i]], &ignored);
}

static void start(void)
{
    int saved_errno = errno;
    const struct settings *settings = recorder_start();

    session_is_standby = !settings || !process_is_recording();
    if (session_is_standby) {
        choose_idle_settings(settings);
    } else {
        session_own_settings = *settings;
        session_captures = recorder_capture_flags() & ARENA_CAPTURES;
        session_scoreboard = scoreboard_open(&process_arena);
    }
    /* Clear what this process listed on the scoreboard before an exec. */
    if (session_scoreboard)
        scoreboard_sweep(session_scoreboard, process_self());
    pthread_atfork(session_lock, session_unlock, begin_child);
    if (settings)
        visits_allow();
    session_apply(&session_own_settings, !session_is_standby);
    errno = saved_errno;
}

bool session_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    /* Both pair with the release in session_apply(). */
    if (__atomic_load_n(&session_state, __ATOMIC_ACQUIRE) == SESSION_UNSTARTED)
        pthread_once(&once, start);
    return __atomic_load_n(&session_state, __ATOMIC_ACQUIRE) == SESSION_RECORDING;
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
