// SPDX-License-Identifier: MIT
#include "inproc/tracer/visit.h"

#include "inproc/recorder/process.h"
#include "inproc/recorder/recorder.h"
#include "inproc/tracer/identity.h"
#include "inproc/tracer/objects/kernel.h"
#include "inproc/tracer/session.h"
#include "shared/arena/override.h"
#include "shared/arena/request.h"

#include <errno.h>

/* A thread may still be reading the settings of a visit that has ended, so a few are kept. */
#define KEPT_VISITS 4
#define TEXT_BYTES (2 * PAGE_BYTES)

struct visit_settings {
    struct settings settings;
    char split[TEXT_BYTES]; /* what `settings` points into */
    char text[TEXT_BYTES];
};

static const uint32_t no_request;
const uint32_t *visit_request = &no_request;
uint32_t visit_in_force;

/* Only ever tried: a thread that finds it taken makes its call under the old settings. */
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static struct visit_listener *listeners;

void visit_listen(struct visit_listener *listener)
{
    listener->next = listeners;
    listeners = listener;
}

/* A change that another thread had begun is made again, since `visit_in_force` is set last. */
static void begin_child(void)
{
    changing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void visits_allow(void)
{
    if (process_arena.header->allocated || pthread_atfork(NULL, NULL, begin_child) != 0)
        return;
    visit_request = &arena_request(&process_arena)->visit;
}

bool visits_are_allowed(void)
{
    return visit_request != &no_request;
}

bool visit_has_begun(void)
{
    return &session_settings != &session_own_settings;
}

/* What the request leaves unset stays as the program has it, apart from a window of time. */
static const struct visit_settings *read_visit(uint32_t number)
{
    static struct visit_settings visits[KEPT_VISITS];
    static size_t count;
    struct visit_settings *visit = &visits[count++ % KEPT_VISITS];
    const char *const *own = session_own_settings.text;
    struct settings settings;
    struct error ignored;

    if (!request_read(&process_arena, number, visit->split, sizeof visit->split))
        return NULL;
    settings_init(&settings);
    settings_from_text(&settings, visit->split);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (own[setting] && !settings.text[setting] && setting != SETTING_DELAY &&
            setting != SETTING_DURATION && setting != SETTING_ON_FULL)
            settings_set(&settings, setting, own[setting], &ignored);
    settings_to_text(&settings, visit->text, sizeof visit->text);
    visit->settings = settings;
    return visit;
}

static void begin(const struct visit_settings *visit)
{
    for (const struct visit_listener *listener = listeners; listener; listener = listener->next)
        if (listener->prepare)
            listener->prepare();
    /* The launches since the last visit were not counted. */
    if (session_is_standby)
        signatures_restart_counts();
    identities_select(&visit->settings);
    recorder_set_visit(visit->text);
    definitions_record_again();
    session_apply(&visit->settings, true);
}

static void end(void)
{
    session_apply(&session_own_settings, !session_is_standby);
    recorder_set_visit(NULL);
    identities_select(&session_own_settings);
    override_expire_on_full(&process_arena);
}

static __attribute__((noinline)) void change_to(uint32_t number)
{
    const struct visit_settings *visit = number ? read_visit(number) : NULL;

    if (visit)
        begin(visit);
    else
        end();
    for (const struct visit_listener *listener = listeners; listener; listener = listener->next)
        if (listener->follow)
            listener->follow();
    /* Relaxed: see visit_current(). */
    __atomic_store_n(&visit_in_force, visit ? number : 0, __ATOMIC_RELAXED);
    if (visit)
        request_answer(&process_arena, number);
}

void visit_follow_request(void)
{
    if (request_visit(&process_arena) == visit_current() || pthread_mutex_trylock(&changing) != 0)
        return;

    uint32_t number = request_visit(&process_arena);
    int saved_errno = errno, cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (number != visit_current())
        change_to(number);
    pthread_mutex_unlock(&changing);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
