// SPDX-License-Identifier: MIT
#include "intercept/session.h"

#include "recorder/notice.h"
#include "recorder/recorder.h"
#include "schema/events.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum session_state session_state;
struct settings session_settings;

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

bool lock_patiently(pthread_mutex_t *mutex)
{
    struct timespec deadline;

    if (pthread_mutex_trylock(mutex) == 0)
        return true;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_mutex_timedlock(mutex, &deadline) == 0;
}

/* For a program that clears its environment before its first call. */
static const char *arena_at_load;
static struct settings settings_at_load;

static __attribute__((constructor)) void note_environment(void)
{
    struct error ignored;

    arena_at_load = secure_getenv(ARENA_VARIABLE);
    settings_init(&settings_at_load);
    if (arena_at_load)
        settings_from_environment(&settings_at_load, &ignored);
}

static bool start_recording(void)
{
    /* The settings point into these for good; the program may reuse its environment's memory. */
    static char *stored, *parsed;
    const char *wanted = getenv("FLYREC_RECORD"), *arena = secure_getenv(ARENA_VARIABLE);
    struct settings given;
    struct error error;

    if (wanted && strcmp(wanted, "0") == 0)
        return false;
    settings_init(&given);
    if (!arena && arena_at_load) {
        arena = arena_at_load;
        given = settings_at_load;
    }
    if (!settings_from_environment(&given, &error))
        notice("ignoring %s", error.message);
    stored = settings_to_text(&given);
    parsed = settings_to_text(&given);
    if (!stored || !parsed || pthread_atfork(session_lock, session_unlock, session_unlock) != 0)
        return false;
    settings_init(&session_settings);
    settings_from_text(&session_settings, parsed);
    return recorder_start(&(struct recorder_options){
        .arena = arena,
        .ring_bytes = session_settings.ring_bytes,
        .on_full = session_settings.on_full,
        .ordered_clock = session_settings.ordered_clock,
        .settings = stored,
    });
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
