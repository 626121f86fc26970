// SPDX-License-Identifier: MIT
#include "tool/analysis/job_traces.h"
#include "tool/collect/lookup.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/host/launcher.h"
#include "tool/recover/driver_traces.h"
#include "tool/recover/kernel_recovery.h"
#include "tool/run/run.h"
#include "tool/run/visit.h"
#include "tracedat/history.h"
#include "util/alloc.h"
#include "util/io.h"

#include <stdlib.h>
#include <unistd.h>

#define POLL_NS NS_PER_MS /* writers that never wait do not wake the collector either */

// clang-format off
static const struct option_row record_rows[] = {
    {"pid", 'p', "PID", OPTION_SOLE_OPERAND, .help = "record a program that is running already"},
    {0}};
// clang-format on

/* Resumes a killed collector's spool, whose events are no longer in the rings. */
static void take_over_spool(struct recording *recording, const struct arena *arena, char **earlier)
{
    *earlier = xasprintf("%.*s", (int)sizeof arena->header->spool, arena->header->spool);
    if (**earlier && recording_resume(recording, *earlier))
        say("going on with a recording that was cut off");
    else
        **earlier = '\0';
}

static bool follow(struct attachment *attachment, struct tuning *tuning, struct trace_file *file,
                   bool writers_wake_us)
{
    struct recording *recording = &file->recording;

    while (!recording->problem &&
           attachment_wait(attachment,
                           writers_wake_us && !drain_has_busy_device_buffer(recording->drain)
                               ? drain_poll_timeout_ns(recording->drain, HOUSEKEEPING_NS)
                               : POLL_NS))
        recording_collect(recording, !writers_wake_us);
    tuning_undo(tuning);
    drain_end(recording->drain, clock_ns(TRACE_CLOCK));
    /* The analyses of calls must know that the program ran on. */
    if (attachment->is_interrupted && attachment->target.has_tracer)
        metadata_add(&file->metadata, META_STOPPED, STOPPED_AT_DETACH);
    metadata_add_number(&file->metadata, META_END_NS, clock_ns(TRACE_CLOCK));
    metadata_add_number(&file->metadata, META_END_REALTIME_NS, clock_ns(CLOCK_REALTIME));
    if (!trace_file_finish(file))
        say("cannot write %s: %s; what was recorded can be saved with: flyrec recover %s -o FILE",
            file->path, strerror(recording->problem), attachment->arena.path);
    return !recording->problem;
}

static int record(const struct run_options *options, struct attachment *attachment,
                  struct tuning *tuning, struct driver_traces *drivers)
{
    const struct invocation *invocation = &options->invocation;
    uint64_t duration_ns = invocation->settings.duration_ns;
    enum on_full on_full = invocation->settings.on_full;
    struct trace_file file;
    char *earlier;

    file_uses_read(invocation->files, attachment->arena.path, "an input");
    if (!trace_file_start(&file, invocation, &attachment->arena,
                          lookup_pid(invocation->operands[0])))
        return output_failure_status(&file.recording.output);
    take_over_spool(&file.recording, &attachment->arena, &earlier);
    /* A resumed recording already has the older kernel events. */
    if (file.recording.drain->registry.last_kernel_id)
        driver_traces_skip(drivers);
    driver_traces_join(drivers, file.recording.drain);
    if (!file.recording.problem) {
        attachment_begin(attachment, on_full, duration_ns, file.recording.spool.path);
        if (*earlier)
            unlink(earlier);
        /* Drain before raising the levels, or the new events would overwrite the older ones. */
        recording_catch_up(&file.recording);
        tuning_lend(tuning, invocation->settings.text[SETTING_LEVEL]);
        driver_traces_set_levels(drivers, invocation->settings.text[SETTING_LEVEL]);
    }
    free(earlier);
    if (!invocation_is_quiet(invocation) && !duration_ns)
        say("recording process %s until it ends; Ctrl-C stops", invocation->operands[0]);

    bool written = follow(attachment, tuning, &file, on_full == ON_FULL_WAIT);

    if (written) {
        diagnose_kernel(file.recording.drain, invocation_is_quiet(invocation));
        diagnose_retention(&file.catalog, &file.metadata, invocation->quiet);
        diagnose_silence(&file.catalog, &file.metadata);
        trace_file_report(&file, invocation);
        attachment->finished = true;
    }
    trace_file_close(&file, !written);
    return written ? 0 : EXIT_FLYREC_FAILED;
}

static int record_with_history(const struct run_options *options, struct visit *visit)
{
    struct driver_traces drivers = {0};
    struct error error;
    int status = driver_traces_open(&drivers, options->kernel_trace, &error) &&
                         visit_check_levels(visit, &drivers, &error)
                     ? record(options, &visit->attachment, &visit->tuning, &drivers)
                     : bad_input("%s", error.message);

    driver_traces_close(&drivers);
    return status;
}

static int record_running_program(const struct run_options *options)
{
    const char *name = options->invocation.output;
    struct visit visit;
    struct error error;

    if (!visit_prepare(&visit, options, &error))
        return bad_input("%s", error.message);

    int status = visit_needs_no_request(&visit, options)
                     ? record_with_history(options, &visit)
                     : run_visit(options, &visit, false, name ? name : DEFAULT_TRACE);

    visit_end(&visit);
    return status;
}

/* The name of the trace, given -o and --rank. Warns if several ranks would share that name. */
static const char *job_trace_name(const char *name, const char *ranks)
{
    const char *rank = launcher_rank();

    if (!launcher_has_others())
        return name ? name : DEFAULT_TRACE;
    /* One rank is enough to say it. */
    if (name && !ranks && strcmp(rank, "1") == 0 && !strpbrk(name, "%1"))
        say("warning: ranks that write %s at once get numbered names, and later ones replace it; "
            "put %%r into the name",
            name);
    return name ? name : JOB_TRACE;
}

static int run(void *given)
{
    struct run_options *options = given;
    struct invocation *invocation = &options->invocation;

    invocation->output = options->output_file ? options->output_file : invocation->output;
    if (invocation->operand_is_from_option)
        return record_running_program(options);
    return run_program(options, false, job_trace_name(invocation->output, options->ranks));
}

const struct command record_command = {
    .name = "record",
    .run = run,
    .runs_a_program = true,
    .options_size = sizeof(struct run_options),
    .tables = {RUN_TABLES, {record_rows}, {system_options, offsetof(struct run_options, system)}},
    .operands = "[--] PROGRAM... | --pid PID | --kernel-trace NAME",
    .max_operands = INT_MAX,
    .purpose = "run a program, and write its trace to a file",
    .details =
        "Stores every call, device times and the arguments of launches; the contents of buffers\n"
        "only with --values. The file, flyrec.dat unless -o names another, is a trace.dat that\n"
        "trace-cmd and KernelShark open too. An older one becomes FILE.old.\n"
        "With --pid, it records a running program that has flyrec's library, until that ends or\n"
        "Ctrl-C; the options hold for that long. If none selects, what its rings hold comes too.",
    .examples =
        "  flyrec record ./app && flyrec stat\n"
        "  flyrec record --values=16 -o bad.dat ./app\n"
        "  flyrec record --on-full overwrite ./server   keep only the last moments\n"
        "  flyrec record --pid 4242 --level dma=7 --duration 10s\n"
        "  flyrec record --sched ./app && flyrec stat   was its thread preempted or asleep?\n"
        "  flyrec record --kernel-trace dma ./app       with a kernel driver's events\n"
        "  flyrec record --kernel-trace dma             the driver alone, until Ctrl-C\n"
        "  mpirun -n 4 flyrec record ./app              writes " JOB_TRACES "\n",
};
