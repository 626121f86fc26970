// SPDX-License-Identifier: MIT
#include "tool/run/session.h"

#include "tool/analysis/nan/nan_watch.h"
#include "tool/format/launch.h"
#include "tracedat/history.h"
#include "util/io.h"

#include <signal.h>

#define LIVE_POLL_NS (50 * NS_PER_MS)
#define DEVICE_POLL_NS NS_PER_MS
#define WINDOW_GRACE_NS (250 * NS_PER_MS) /* lets work that began in the window end */
#define KILL_GRACE_NS NS_PER_SECOND

static struct recording *recording_of(const struct live_session *session)
{
    return session->file ? &session->file->recording : NULL;
}

/* Whether the trace is drained during the run. With --on-full overwrite, it is only at the end. */
static bool streams(const struct live_session *session)
{
    return session->file && session->settings->on_full != ON_FULL_OVERWRITE;
}

/*
 * Whether the verdict of --nan is wanted after the trace, and the trace is to have every event.
 * Where writers do not wait, the time that the analysis takes could cost events.
 */
static bool follows_nans(const struct live_session *session)
{
    return session->settings->nan && !session->screen && session->file &&
           session->settings->on_full == ON_FULL_WAIT && !session->file->recording.cap.bytes &&
           !settings_have_window(session->settings);
}

static void set_window(struct drain *drain, const struct settings *settings)
{
    if (!drain || !settings_have_window(settings))
        return;
    drain->window_start = drain->arena->header->created + settings->delay_ns;
    drain->window_end =
        settings->duration_ns ? drain->window_start + settings->duration_ns : UINT64_MAX;
}

static void say_hung(const struct event *command, const char *limit)
{
    struct launch_event launch;
    struct text name = {0}, advice = {0};

    if (event_is(command, &launch_schema)) {
        event_decode(command, &launch);
        render_launch_name(&name, &launch);
    }
    render_hang_advice(&advice, command);
    say("%s has not ended within --hang %s%s; ending the program",
        name.length ? text_string(&name) : "a graph or command buffer", limit,
        text_string(&advice));
    text_free(&advice);
    text_free(&name);
}

static void on_firing(void *context, const struct trigger_hit *firing)
{
    struct live_session *session = context;
    const struct settings *settings = session->settings;

    if (!firing->ends_program) {
        incidents_save(&session->watch.incidents, &session->watch.triggers, firing);
        return;
    }
    say_hung(firing->events, settings->text[SETTING_HANG]);
    session->hung_at = session->receiver.until;
    session->hung_process = firing->events->owner.pid;
    launch_end(session->launch, session->hung_process, SIGTERM);
}

const struct formats *session_start(struct live_session *session)
{
    const struct settings *settings = session->settings;
    struct receiver *receiver = &session->receiver;
    struct recording *recording = recording_of(session);

    if (session->screen)
        receiver->feeds[receiver->feed_count++] = &session->screen->feed;
    if (session->log)
        receiver->feeds[receiver->feed_count++] = &session->log->feed;
    if (session->launch->scoreboard) {
        receiver->feeds[receiver->feed_count++] = &session->trigger_feed;
        receiver->tail = settings->triggers ? &session->watch.incidents.tail : NULL;
    }
    /* This feed comes last, since receive() may take it away again. */
    if (follows_nans(session)) {
        receiver->feeds[receiver->feed_count++] = &session->nan.feed;
        early_answer_start(&session->nan, &nan_analysis, settings, recording->drain);
    }
    set_window(recording ? recording->drain : NULL, session->settings);
    if (session->visit && recording)
        visit_pass_over_history(recording->drain);
    if (!receiver->feed_count)
        return NULL;
    receiver->recording = streams(session) ? recording : NULL;
    receiver->only_looks = recording && !streams(session);
    receiver->drain =
        receiver->recording ? recording->drain : drain_create(&session->launch->arena);
    set_window(receiver->drain, session->settings);
    if (session->visit && !receiver->recording)
        visit_pass_over_history(receiver->drain);
    if (!recording)
        driver_traces_join(session->drivers, receiver->drain);
    if (session->launch->scoreboard) {
        session->watch = (struct trigger_watch){
            .triggers = {.settings = settings, .fire = on_firing, .context = session},
            .incidents.beside = session->file ? session->file->path : NULL};
        trigger_watch_start(&session->watch, session->launch, receiver->drain);
    }
    return session->trigger_feed.merge.formats = &receiver->drain->formats;
}

const struct drain *session_drain(const struct live_session *session)
{
    return session->file ? session->file->recording.drain : session->receiver.drain;
}

static void watch(struct live_session *session)
{
    uint64_t until = session->receiver.until;

    for (const struct event *event; (event = feed_next(&session->trigger_feed, until));)
        reader_feed(&session->watch.triggers.reader, event);
    if (until == UINT64_MAX)
        return;
    triggers_keep_up(&session->watch.triggers, until);
    if (session->hung_at && until - session->hung_at > KILL_GRACE_NS)
        launch_end(session->launch, session->hung_process, SIGKILL);
}

/* Returns whether more pages are waiting. */
static bool receive(struct live_session *session)
{
    struct live_view *views[] = {session->screen, session->log};

    if (!session->receiver.drain)
        return streams(session) && recording_collect(recording_of(session), false);

    bool has_more = receiver_poll(&session->receiver);

    for (size_t i = 0; i < COUNT_OF(views); i++)
        if (views[i])
            live_view_write(views[i], session->receiver.until);
    if (session->launch->scoreboard)
        watch(session);
    if (session->nan.drain &&
        !early_answer_keep_up(&session->nan, session->receiver.until, has_more)) {
        early_answer_free(&session->nan);
        session->receiver.feed_count--;
    }
    for (size_t i = 0; i < COUNT_OF(views); i++)
        if (views[i])
            worker_wait(views[i]->worker);
    return has_more;
}

/* The time until --duration is over; UINT64_MAX without that option. */
static uint64_t time_left(const struct live_session *session)
{
    uint64_t end = session_drain(session)->window_end, now = clock_ns(TRACE_CLOCK);

    return !session->settings->duration_ns
               ? UINT64_MAX
               : end + WINDOW_GRACE_NS - min_u64(now, end + WINDOW_GRACE_NS);
}

static const char *reason_to_stop(const struct live_session *session)
{
    const struct recording *recording = recording_of(session);

    if ((recording && cap_is_reached(&recording->cap, &recording->spool)) ||
        (session->log && session->log->is_full))
        return STOPPED_AT_CAP;
    /* Without a program of its own, nothing else would end a view whose reader has gone. */
    if ((!session->launch->pid || session->visit) && !recording && session->screen->printer.problem)
        return "a failed write";
    return time_left(session) ? NULL : STOPPED_AT_WINDOW;
}

static uint64_t poll_timeout_ns(const struct live_session *session)
{
    const struct drain *drain =
        session->receiver.drain ? session->receiver.drain : session_drain(session);
    bool reads = session->receiver.drain || streams(session);

    if (reads && drain_has_busy_device_buffer(drain))
        return DEVICE_POLL_NS;

    uint64_t longest =
        min_u64(session->receiver.drain ? LIVE_POLL_NS : HOUSEKEEPING_NS, time_left(session));

    longest = system_sources_timeout_ns(&session->system, longest);
    return reads ? drain_poll_timeout_ns(drain, longest) : longest;
}

static void take_the_rest(struct live_session *session)
{
    struct recording *recording = recording_of(session);
    struct drain *own = session->receiver.recording ? NULL : session->receiver.drain;
    uint64_t now = clock_ns(TRACE_CLOCK);

    if (recording)
        drain_end(recording->drain, now);
    if (own)
        drain_end(own, now);
    while (session->receiver.drain && receive(session))
        continue;
    if (session->launch->scoreboard)
        trigger_watch_finish(&session->watch);
    if (recording)
        recording_take_the_rest(recording);
    else
        drain_give_up(own);
}

static bool await_more(struct live_session *session, uint64_t timeout_ns)
{
    if (!session->visit)
        return launch_wait(session->launch, timeout_ns);

    bool goes_on = attachment_wait(&session->visit->attachment, timeout_ns);

    if (session->visit->attachment.is_interrupted)
        session->stopped = STOPPED_AT_DETACH;
    return goes_on;
}

void session_follow(struct live_session *session)
{
    const struct recording *recording = recording_of(session);
    bool has_more = false;

    while (!session->stopped && await_more(session, has_more ? 0 : poll_timeout_ns(session))) {
        system_sources_poll(&session->system);
        has_more = receive(session);
        session->stopped = reason_to_stop(session);
        if (recording && recording->problem && !session->has_said_unwritten) {
            trace_file_say_unwritten(session->file, session->launch->arena.path);
            session->has_said_unwritten = true;
        }
    }
    system_sources_stop(&session->system);
    take_the_rest(session);
    if (session->visit)
        visit_leave(session->visit);
}

void session_free(struct live_session *session)
{
    trigger_watch_free(&session->watch);
    early_answer_free(&session->nan);
    feed_free(&session->trigger_feed);
    receiver_free(&session->receiver);
    if (session->receiver.drain && !session->receiver.recording)
        drain_destroy(session->receiver.drain);
}
