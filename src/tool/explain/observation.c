// SPDX-License-Identifier: MIT
#include "tool/explain/observation.h"

#include "tool/analysis/nan/nan_watch.h"
#include "tool/collect/receiver.h"
#include "tool/format/launch.h"
#include "tool/host/processes.h"
#include "tool/reader/lookup.h"
#include "tool/run/signals.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#define POLL_NS (20 * NS_PER_MS) /* less than a process takes to start a runtime and launch */
#define FIRST_PROGRESS_NS (10 * NS_PER_SECOND)
#define LONGEST_PROGRESS_PAUSE_NS (600 * NS_PER_SECOND)

/* A program that is near its end may finish by itself, and one that is told to end may tidy up. */
#define NAN_GRACE_NS (5 * NS_PER_SECOND)
#define NAN_KILL_GRACE_NS (10 * NS_PER_SECOND)
#define HANG_KILL_GRACE_NS NS_PER_SECOND

#define LONG_WAIT_NS (30 * NS_PER_SECOND) /* in a call, with no kernel running */

/* Threads are looked at one by one, and a signal may wake them, so a deadlock has to last. */
#define DEADLOCK_NS (10 * NS_PER_SECOND)

void observation_say(const struct observation *run, const char *format, ...)
{
    va_list arguments;

    if (invocation_is_quiet(run->invocation))
        return;
    va_start(arguments, format);

    char *message = xvasprintf(format, arguments);

    va_end(arguments);
    say("%s", message);
    free(message);
}

char *noted_launch_name(const struct noted_launch *noted)
{
    struct text name = {0};

    render_launch_name(&name, &noted->launch);
    return (char *)text_string(&name);
}

static void note_call(struct seen_call *call, const struct operation *operation, uint32_t site)
{
    const struct event *entry = operation->entry;

    if (entry->time >= call->time)
        *call = (struct seen_call){.function = entry->format->function,
                                   .class = entry->format->row->class,
                                   .site = site,
                                   .process = entry->owner.process,
                                   .time = entry->time};
}

static void add_operation(void *state, struct reader *reader, const struct operation *operation)
{
    struct observation *run = reader->context;

    (void)state;
    if (operation->is_gap)
        return;
    notebook_add_operation(&run->notebook, operation);
    failed_calls_add(&run->failures, &reader->catalog, operation);

    /* Most calls are only an entry and an exit, and have no site. */
    if (!operation->entry || (operation->exit && operation->parts->next == operation->last_part))
        return;

    uint32_t site = operation_site(operation);
    struct traced_child *child = children_get(&run->children, operation->entry->owner.pid);

    if (site)
        note_call(&run->last_call, operation, site);
    if (!operation->exit)
        note_call(&run->open_call, operation, site);
    if (child && site)
        note_call(&child->last_call, operation, site);
    if (child && !operation->exit)
        note_call(&child->open_call, operation, site);
    if (operation_part(operation, &stale_schema))
        note_call(&run->stale_call, operation, site);
}

static void add_event(void *state, struct reader *reader, const struct event *event)
{
    struct observation *run = reader->context;

    (void)state;
    run->last_event_at = event->time;
    notebook_add_event(&run->notebook, event);
    if (run->slow.id && event_is(event, &complete_schema))
        run->slow.has_ended |= named_number(event, "command") == run->slow.id;
}

void observation_end_program(struct observation *run)
{
    if (run->ended_at)
        return;
    run->ended_at = clock_ns(CLOCK_MONOTONIC);
    launch_end(&run->launch, run->culprit, SIGTERM);
}

/* An infinity is not enough, since a NaN that comes of it later says more. */
static bool has_certain_nan(const struct nan_flow *flow, pid_t *culprit)
{
    const struct sighting *value = nan_flow_escaped_nan(flow);

    string_map_for_each (entry, &flow->origins.by_kernel) {
        const struct nan_origin *origin = entry->value;

        if (origin_hint(origin) == HINT_NONE &&
            sighting_severity(&origin->first.value) == SEVERITY_NAN &&
            origin_spread(origin)->reached_host)
            value = &origin->first.value;
    }
    if (value)
        *culprit = value->pid;
    return value;
}

static void watch_for_nan(struct observation *run, uint64_t now)
{
    if (run->ended_at || run->launch.ended)
        return;
    if (!run->nan_certain_at && has_certain_nan(run->notebook.flow, &run->culprit)) {
        run->nan_certain_at = now;
        observation_say(run, "a NaN has reached the host; %s",
                        run->keeps_going
                            ? "the answer follows when the program ends, or at Ctrl-C"
                            : "the program will be ended in 5 s, as --keep-going was not given");
    }
    if (run->nan_certain_at && !run->keeps_going && now - run->nan_certain_at > NAN_GRACE_NS) {
        observation_say(run, "ending the program");
        observation_end_program(run);
    }
}

static bool device_has_work(const struct observation *run)
{
    map_for_each (slot, &run->watch.triggers.hang.pending.by_id)
        if (((const struct pending_command *)slot->value)->stalled_ns)
            return true;
    return false;
}

/* A process that is inside a call, and none of whose threads can go on; or 0. */
static pid_t find_deadlock(struct observation *run)
{
    /* A runtime may look again and again whether a user event has been set. */
    bool may_poll = run->watch.triggers.hang.pending.host_events.count;

    map_for_each (slot, &run->reader.joiner.calls) {
        const struct event *entry = ((const struct operation *)slot->value)->entry;

        if (entry &&
            processes_is_deadlocked(processes_find_writer(&run->launch.arena, entry->owner.pid),
                                    may_poll ? entry->owner.tid : 0))
            return entry->owner.pid;
    }
    return 0;
}

static void watch_for_deadlock(struct observation *run, uint64_t until)
{
    bool is_quiet = until > run->last_event_at + NS_PER_SECOND;
    pid_t pid = is_quiet && !run->ended_at && !device_has_work(run) ? find_deadlock(run) : 0;

    run->deadlocked_at = !pid ? 0 : run->deadlocked_at ? run->deadlocked_at : until;
    if (!pid || until - run->deadlocked_at < (run->hang_ns ? run->hang_ns : DEADLOCK_NS))
        return;
    slow_launch_forget(run);
    run->slow = (struct slow_launch){.has_hung = true, .is_deadlock = true, .hung_at = until};
    run->culprit = pid;
    observation_say(run, "all of the program's threads wait for one another; ending it");
    observation_end_program(run);
}

/* The program may be waiting for its user, say, and so this is no reason to end it. */
static void mention_long_wait(struct observation *run, uint64_t until)
{
    if (run->has_said_waiting || device_has_work(run) || until - run->last_event_at < LONG_WAIT_NS)
        return;
    map_for_each (slot, &run->reader.joiner.calls) {
        const struct operation *call = slot->value;

        if (run->has_said_waiting || !call->entry || operation_builds(call))
            continue;
        observation_say(run,
                        "the program is still in %s, with no kernel running; Ctrl-C shows where",
                        call->entry->format->function);
        run->has_said_waiting = true;
    }
}

static void show_progress(struct observation *run, uint64_t now)
{
    uint64_t elapsed = now - run->started_at, launches = run->notebook.launch_count;
    uint64_t operators = run->reader.catalog.operators;

    if (elapsed < run->next_progress_ns)
        return;
    run->next_progress_ns += min_u64(run->next_progress_ns, LONGEST_PROGRESS_PAUSE_NS);
    if (!slow_launch_command(run) && !run->nan_certain_at)
        observation_say(run, "examined %" PRIu64 " %s in %" PRIu64 " s so far",
                        operators ? operators : launches,
                        operators       ? "operators"
                        : launches == 1 ? "launch"
                                        : "launches",
                        (uint64_t)(elapsed / NS_PER_SECOND));
}

static void act(struct observation *run, uint64_t until)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    slow_launch_watch(run, until);
    watch_for_nan(run, now);
    watch_for_deadlock(run, until);
    if (until > run->last_event_at)
        mention_long_wait(run, until);
    show_progress(run, now);
    if (run->ended_at &&
        now - run->ended_at > (run->slow.has_hung ? HANG_KILL_GRACE_NS : NAN_KILL_GRACE_NS))
        launch_end(&run->launch, run->culprit, SIGKILL);
}

static void start(struct observation *run)
{
    static const struct analysis observer = {
        .event = add_event, .operation = add_operation, .unselected = add_operation};
    struct drain *drain = run->file.recording.drain;

    reader_init(&run->reader, NULL, &run->invocation->settings);
    run->reader.context = run;
    run->reader.decoder.stored = &drain->formats;
    run->nan_state = reader_add(&run->reader, &nan_analysis);
    reader_add(&run->reader, &observer);
    reader_start(&run->reader, NULL);
    run->capture.catalog = &run->reader.catalog;
    run->capture.sites = &run->reader.sites;
    run->notebook = (struct notebook){.reader = &run->reader,
                                      .drain = drain,
                                      .flow = nan_watch_flow(run->nan_state),
                                      .capture = &run->capture,
                                      .stash = &run->stash};
    run->hang_settings = run->invocation->settings;
    run->hang_settings.hang_ns = run->hang_ns;
    run->hang_settings.on_hang_ns = SLOW_LAUNCH_NS; /* which sets the pace of the watch */
    run->watch.triggers = (struct triggers){
        .settings = &run->hang_settings, .fire = slow_launch_on_firing, .context = run};
    trigger_watch_start(&run->watch, &run->launch, drain);
    run->children.program = run->launch.pid;
    run->started_at = clock_ns(CLOCK_MONOTONIC);
    run->next_progress_ns = FIRST_PROGRESS_NS;
}

/* A program that has crashed itself, or was stopped, may have taken its children with it. */
static void find_crashed_child(struct observation *run)
{
    children_look(&run->children, &run->launch.arena);
    if (status_crash_signal(run->launch.status) || run->launch.interrupted || run->ended_at)
        return;
    run->crashed_child = children_crashed(&run->children);
    if (run->crashed_child) {
        run->last_call = run->crashed_child->last_call;
        run->open_call = run->crashed_child->open_call;
    }
}

void observation_follow(struct observation *run)
{
    struct recording *recording = &run->file.recording;
    struct feed feed = {.merge.formats = &recording->drain->formats};
    struct receiver receiver = {
        .drain = recording->drain, .recording = recording, .feeds = {&feed}, .feed_count = 1};

    start(run);
    for (bool running = true, has_more = false; running || has_more;) {
        if (running && !(running = launch_wait(&run->launch, has_more ? 0 : POLL_NS)))
            drain_end(recording->drain, clock_ns(TRACE_CLOCK));
        children_look(&run->children, &run->launch.arena);
        /* If the trace cannot be written, the answer is still worth having. */
        receiver.recording = recording->problem ? NULL : recording;
        has_more = receiver_poll(&receiver);
        for (const struct event *event; (event = feed_next(&feed, receiver.until));) {
            reader_feed(&run->reader, event);
            capture_feed(&run->capture, event);
            reader_feed(&run->watch.triggers.reader, event);
        }
        notebook_keep_up(&run->notebook);
        if (running)
            act(run, receiver.until);
    }
    drain_give_up(recording->drain);
    /* Ctrl-C may end the program before flyrec has taken its own copy of the signal. */
    run->launch.interrupted |=
        signals_take_stop_request() ||
        (WIFSIGNALED(run->launch.status) && WTERMSIG(run->launch.status) == SIGINT);
    if (run->slow.has_ended && !run->slow.has_hung)
        slow_launch_forget(run);
    triggers_finish(&run->watch.triggers, false);
    reader_finish(&run->reader);
    find_crashed_child(run);
    run->slow.noted = map_get(&run->notebook.launches, run->slow.id);
    if (run->slow.noted && (run->slow.has_hung || run->launch.interrupted))
        run->slow.noted->is_unfinished = true;
    else
        run->slow.noted = NULL;
    if (nan_watch_answer(run->nan_state)->flow)
        run->nan = nan_watch_answer(run->nan_state);
    feed_free(&feed);
    receiver_free(&receiver);
}

void observation_free(struct observation *run)
{
    slow_launch_forget(run);
    map_free(&run->examined, NULL);
    trigger_watch_free(&run->watch);
    children_free(&run->children);
    failed_calls_free(&run->failures);
    notebook_free(&run->notebook);
    reader_free(&run->reader);
}
