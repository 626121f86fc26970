// SPDX-License-Identifier: MIT
#include "tool/run/visit.h"

#include "shared/arena/flags.h"
#include "shared/arena/request.h"
#include "shared/base/list.h"
#include "tool/collect/lookup.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define ADDED_TEXT_BYTES 64 /* for the settings that set_window() and visit_begin() add */

static const char *option_of(const struct command *command, enum setting setting)
{
    for (struct option_cursor cursor = {.command = command}; option_next(&cursor);)
        if (cursor.row->kind == OPTION_SETTING && cursor.row->where == setting)
            return cursor.row->name;
    return setting_variable(setting);
}

static bool check_options(const struct run_options *options, struct error *error)
{
    const struct invocation *invocation = &options->invocation;
    const struct settings *settings = &invocation->settings;

    if (!lookup_pid(invocation->operands[0]))
        return fail(error, "--pid: '%s' is not a process id", invocation->operands[0]);
    if (settings->hang_ns || settings->triggers)
        return fail(error, "--hang and --on need a program to run, not --pid, since they must know "
                           "every command in flight");
    if (settings->unroll_graphs)
        return fail(error, "--unroll-graphs needs a program to run, not --pid, since a graph is "
                           "taken apart as it is made");
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (settings->text[setting] && setting_is_fixed_at_start(setting))
            return fail(
                error,
                "--%s takes effect as a program starts, and so not with --pid; start it with %s=%s",
                option_of(invocation->command, setting), setting_variable(setting),
                settings->text[setting]);
    if (options->system.sched || options->system.events)
        return fail(error, "--sched and --system-events need a program to run, not --pid");
    if (options->ranks)
        return fail(error, "--rank needs a program to run; with --pid, give the pid of that rank");
    if (settings_to_text(settings, NULL, 0) + ADDED_TEXT_BYTES >
        sizeof((struct arena_request *)0)->settings)
        return fail(error, "with --pid, the options may have %zu characters in all",
                    sizeof((struct arena_request *)0)->settings - ADDED_TEXT_BYTES);
    /* With libflyrec 0.1.0 in the program, a ring would drop for ever if flyrec were killed. */
    return settings->on_full != ON_FULL_DROP ||
           fail(error, "with --pid, --on-full is wait or overwrite");
}

/* A window counts from the arena's start. A standby arena has nothing older, and so starts anew. */
static void set_window(struct visit *visit)
{
    struct arena_header *header = visit->attachment.arena.header;
    struct error ignored;

    if (arena_has_flag(header, ARENA_STANDBY)) {
        header->created = clock_ns(TRACE_CLOCK);
        header->created_realtime = clock_ns(CLOCK_REALTIME);
        /* Relaxed, as in records_count_unplaced(). */
        __atomic_store_n(&header->unplaced, 0, __ATOMIC_RELAXED);
    } else if (settings_have_window(&visit->settings)) {
        snprintf(visit->delay, sizeof visit->delay, "%" PRIu64 "ns",
                 clock_ns(TRACE_CLOCK) - header->created + visit->settings.delay_ns);
        settings_set(&visit->settings, SETTING_DELAY, visit->delay, &ignored);
    }
}

bool visit_prepare(struct visit *visit, const struct run_options *options, struct error *error)
{
    const struct invocation *invocation = &options->invocation;
    pid_t pid = lookup_pid(invocation->operands[0]);
    struct arena *arena = &visit->attachment.arena;

    *visit = (struct visit){.settings = invocation->settings};
    if (!check_options(options, error) ||
        !attachment_prepare(&visit->attachment, pid, visit->settings.duration_ns,
                            invocation_is_quiet(invocation), error))
        return false;
    visit->takes_requests =
        memcmp(arena_request(arena)->taker, REQUEST_TAKER, sizeof REQUEST_TAKER) == 0;
    snprintf(visit->name, sizeof visit->name, "process %d", pid);
    target_read_command(pid, &visit->command);
    tuning_start(&visit->tuning, arena, pid);
    set_window(visit);
    return true;
}

/* The first setting that only a request can bring into the program; or SETTING_COUNT. */
static enum setting first_requested(const struct settings *settings)
{
    enum setting setting = 0;

    while (setting < SETTING_COUNT && (!settings->text[setting] || setting == SETTING_LEVEL ||
                                       setting == SETTING_ON_FULL || setting == SETTING_DURATION))
        setting++;
    return setting;
}

bool visit_needs_no_request(const struct visit *visit, const struct run_options *options)
{
    return visit->attachment.target.standby < 0 &&
           first_requested(&options->invocation.settings) == SETTING_COUNT &&
           !options->config_file && !options->max_size && !options->log_file && !options->elf_file;
}

bool visit_check_request(const struct visit *visit, const struct run_options *options, bool is_live,
                         struct error *error)
{
    const struct attachment *attachment = &visit->attachment;
    enum setting setting = first_requested(&options->invocation.settings);

    if (visit->takes_requests)
        return true;
    if (attachment->arena.header->allocated)
        return fail(error,
                    "%s was started by a flyrec that has died, and keeps its options; "
                    "flyrec record -p %d, with no others, goes on with that recording",
                    visit->name, attachment->target.pid);
    if (attachment->target.has_tracer)
        return target_refuse_version(&attachment->target, error);
    /* The live view selects by itself. */
    return is_live || setting == SETTING_COUNT ||
           fail(error,
                "%s has only trace points, which only --level and --on-full reach; start it with "
                "%s for this option",
                visit->name, setting_variable(setting));
}

bool visit_check_levels(const struct visit *visit, const struct driver_traces *drivers,
                        struct error *error)
{
    struct error cause;

    for (struct list list = {.rest = visit->settings.text[SETTING_LEVEL]}; list_next(&list, ",");)
        if (!driver_traces_match_rule(drivers, list.item) &&
            !tuning_check(&visit->tuning, list.item, &cause))
            return fail(error, "--level: %s", cause.message);
    return true;
}

void visit_pass_over_history(struct drain *drain)
{
    void (*observe)(void *, const struct event *) = drain->observe;
    struct page page;

    drain->observe = NULL;
    drain_refresh(drain);
    for (size_t i = 0; i < drain->count; i++) {
        struct drain_stream *stream = drain->streams[i];
        uint64_t now = clock_ns(TRACE_CLOCK);

        if (ring_is_kernels(stream->ring))
            continue;
        while (drain_read(stream, RING_EVERYTHING, &page) && page.timestamp < now)
            continue;
        drain_release(stream);
        stream->overwritten = stream->complete_from = 0;
    }
    drain->events = drain->calls = drain->messages = drain->lost = drain->overwritten = 0;
    drain->device_lost = drain->device_buffers.points = 0;
    drain->observe = observe;
}

void visit_begin(struct visit *visit)
{
    struct arena *arena = &visit->attachment.arena;
    char text[sizeof arena_request(arena)->settings];
    struct error ignored;

    /* The session ends the visit, once the work that began within --duration has had its time. */
    attachment_begin(&visit->attachment, visit->settings.on_full, 0, NULL);
    tuning_lend(&visit->tuning, visit->settings.text[SETTING_LEVEL]);
    settings_set(&visit->settings, SETTING_ATTACHED, "1", &ignored);
    settings_to_text(&visit->settings, text, sizeof text);
    if (visit->takes_requests)
        request_post(arena, text);
}

void visit_leave(struct visit *visit)
{
    tuning_undo(&visit->tuning);
    if (visit->takes_requests)
        request_withdraw(&visit->attachment.arena);
}

void visit_add_metadata(const struct visit *visit, struct metadata *metadata)
{
    const struct text *command = &visit->command;

    for (size_t at = 0, length; at < command->length; at += length + 1) {
        length = strnlen(command->data + at, command->length - at);
        metadata_add(metadata, META_ARGUMENT, "%.*s", (int)length, command->data + at);
    }
    metadata_add_number(metadata, META_ATTACHED, (uint64_t)visit->attachment.target.pid);
    metadata_add_number(metadata, META_END_NS, clock_ns(TRACE_CLOCK));
    metadata_add_number(metadata, META_END_REALTIME_NS, clock_ns(CLOCK_REALTIME));
}

bool visit_was_answered(const struct visit *visit)
{
    if (!visit->takes_requests || request_was_answered(&visit->attachment.arena))
        return true;
    say("%s began no command and no wait while flyrec watched: it was idle, or still in a call "
        "that it made before",
        visit->name);
    return false;
}

void visit_end(struct visit *visit)
{
    text_free(&visit->command);
    tuning_free(&visit->tuning);
    attachment_end(&visit->attachment);
}
