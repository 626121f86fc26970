// SPDX-License-Identifier: MIT
#include "tool/run/attach.h"

#include "shared/base/list.h"
#include "tool/collect/lookup.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/recover/kernel_recovery.h"
#include "tool/recover/kernel_tap.h"
#include "tool/run/attachment.h"
#include "tool/run/tuning.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define POLL_NS NS_PER_MS /* writers that never wait do not call either */

static bool check(const struct run_options *options, struct error *error)
{
    if (!lookup_pid(options->invocation.operands[0]))
        return fail(error, "--pid: '%s' is not a process id", options->invocation.operands[0]);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (options->invocation.settings.text[setting] && setting != SETTING_LEVEL &&
            setting != SETTING_ON_FULL && setting != SETTING_DURATION)
            return fail(
                error,
                "with --pid, only --level and --on-full reach the program; start it with %s "
                "for this option",
                setting_variable(setting));
    if (options->config_file || options->log_file || options->elf_file)
        return fail(error,
                    "--config-file, --log-file and --elf-file need a program to run, not --pid");
    /* In a program with the library of 0.1.0, a ring would drop for good if this were killed. */
    return options->invocation.settings.on_full != ON_FULL_DROP ||
           fail(error, "with --pid, --on-full is wait or overwrite");
}

/* What a collector that was killed had taken is no longer in the rings. */
static void take_over_spool(struct recording *recording, const struct arena *arena, char **earlier)
{
    *earlier = xasprintf("%.*s", (int)sizeof arena->header->spool, arena->header->spool);
    if (**earlier && recording_resume(recording, *earlier))
        say("going on with a recording that was cut off");
    else
        **earlier = '\0';
}

static bool follow(struct attachment *attachment, struct tuning *tuning, struct writing *writing,
                   bool writers_call)
{
    struct recording *recording = &writing->recording;

    while (
        !recording->problem &&
        attachment_wait(attachment, writers_call && !drain_has_busy_device_buffer(recording->drain)
                                        ? drain_poll_timeout_ns(recording->drain, HOUSEKEEPING_NS)
                                        : POLL_NS))
        recording_collect(recording, !writers_call);
    tuning_undo(tuning);
    drain_end(recording->drain, clock_ns(TRACE_CLOCK));
    metadata_add_number(&writing->metadata, META_END_NS, clock_ns(TRACE_CLOCK));
    metadata_add_number(&writing->metadata, META_END_REALTIME_NS, clock_ns(CLOCK_REALTIME));
    if (!writing_finish(writing))
        say("cannot write %s: %s; what was recorded can be saved with: flyrec recover %s -o FILE",
            writing->path, strerror(recording->problem), attachment->arena.path);
    return !recording->problem;
}

static int record(const struct run_options *options, struct attachment *attachment,
                  struct tuning *tuning, struct kernel_tap *tap)
{
    uint64_t duration_ns = options->invocation.settings.duration_ns;
    enum on_full on_full = options->invocation.settings.on_full;
    struct writing writing;
    char *earlier;

    file_uses_read(options->invocation.files, attachment->arena.path, "an input");
    if (!writing_start(&writing, &options->invocation, &attachment->arena,
                       lookup_pid(options->invocation.operands[0])))
        return writing_failure(&writing.recording.output);
    take_over_spool(&writing.recording, &attachment->arena, &earlier);
    /* A recording that goes on has the history already. */
    kernel_tap_join(tap, &writing, writing.recording.drain->registry.last_kernel_id != 0);
    if (!writing.recording.problem) {
        attachment_begin(attachment, on_full, duration_ns, writing.recording.spool.path);
        if (*earlier)
            unlink(earlier);
        /* First, or the events of a higher level would overwrite the history. */
        recording_catch_up(&writing.recording);
        tuning_lend(tuning, options->invocation.settings.text[SETTING_LEVEL]);
        kernel_tap_set_levels(tap, options->invocation.settings.text[SETTING_LEVEL]);
    }
    free(earlier);
    if (!options->invocation.quiet && !options->invocation.json && !duration_ns)
        say("recording process %s until it ends; Ctrl-C stops", options->invocation.operands[0]);

    bool written = follow(attachment, tuning, &writing, on_full == ON_FULL_WAIT);

    if (written) {
        diagnose_kernel(writing.recording.drain,
                        options->invocation.quiet || options->invocation.json);
        diagnose_retention(&writing.catalog, &writing.metadata, options->invocation.quiet);
        diagnose_silence(&writing.catalog, &writing.metadata);
        writing_report(&writing, &options->invocation);
        attachment->finished = true;
    }
    writing_close(&writing, !written);
    return written ? 0 : EXIT_FLYREC_FAILED;
}

static bool check_levels(const struct tuning *tuning, const struct kernel_tap *tap,
                         const char *rules, struct error *error)
{
    for (struct list list = {.rest = rules}; list_next(&list, ",");)
        if (!kernel_tap_is_covered(tap, list.item) && !tuning_check(tuning, list.item, error))
            return false;
    return true;
}

int record_running_program(const struct run_options *options)
{
    pid_t pid = lookup_pid(options->invocation.operands[0]);
    int status = EXIT_BAD_INPUT;
    struct kernel_tap tap = {0};
    struct tuning tuning;
    struct attachment attachment;
    struct error error;

    if (!check(options, &error) || !kernel_tap_open(&tap, options->kernel_trace, &error) ||
        !attachment_prepare(&attachment, pid, &error)) {
        say("%s", error.message);
        kernel_tap_close(&tap);
        return status;
    }
    tuning_start(&tuning, &attachment.arena, pid);
    if (check_levels(&tuning, &tap, options->invocation.settings.text[SETTING_LEVEL], &error))
        status = record(options, &attachment, &tuning, &tap);
    else
        say("--level: %s", error.message);
    kernel_tap_close(&tap);
    tuning_free(&tuning);
    attachment_end(&attachment);
    return status;
}
