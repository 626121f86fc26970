// SPDX-License-Identifier: MIT
#include "cli/attach.h"
#include "cli/diagnosis.h"
#include "cli/reading.h"
#include "cli/writing.h"
#include "collect/launch.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static void add_facts(struct text *facts, const struct launch *launch)
{
    char directory[PATH_MAX];
    struct utsname system;

    for (char **argument = launch->argv; *argument; argument++)
        facts_add(facts, "argument", "%s", *argument);
    if (getcwd(directory, sizeof directory))
        facts_add(facts, "directory", "%s", directory);
    if (uname(&system) == 0)
        facts_add(facts, "system", "%s %s %s", system.sysname, system.release, system.machine);
    if (output_rank())
        facts_add(facts, "rank", "%s", output_rank());
    if (WIFSIGNALED(launch->status))
        facts_add(facts, "signal", "%d", WTERMSIG(launch->status));
    else
        facts_add(facts, "exit_status", "%d", WEXITSTATUS(launch->status));
    facts_add(facts, "end_ns", "%" PRIu64, clock_ns(TRACE_CLOCK));
    facts_add(facts, "end_realtime_ns", "%" PRIu64, clock_ns(CLOCK_REALTIME));
}

static void say_unwritten(const struct writing *writing, const struct launch *launch)
{
    say("cannot write %s: %s; once the program has ended, what was recorded can be saved with: "
        "flyrec recover %s -o FILE",
        writing->path, strerror(writing->recording.problem), launch->arena.path);
}

/* Under --on-full overwrite the rings are a flight recorder, and are read only at the end. */
static bool follow(struct launch *launch, struct writing *writing, bool streaming)
{
    struct recording *recording = &writing->recording;

    while (launch_wait(launch, HOUSEKEEPING_NS)) {
        if (!streaming || recording->problem)
            continue;
        recording_collect(recording, false);
        if (recording->problem)
            say_unwritten(writing, launch);
    }
    if (recording->problem)
        return false;
    drain_end(recording->drain, clock_ns(TRACE_CLOCK));
    add_facts(&writing->facts, launch);
    if (!writing_finish(writing))
        say_unwritten(writing, launch);
    return !recording->problem;
}

static int record_new_program(const struct request *request)
{
    const struct settings *settings = &request->settings;
    struct writing writing;
    struct launch launch;
    int status = launch_prepare(&launch, request->operands, settings, settings->on_full);

    if (status)
        return status;
    if (!writing_start(&writing, request, &launch.arena, launch.pid)) {
        launch_cancel(&launch);
        return EXIT_FLYREC_FAILED;
    }
    snprintf(launch.arena.header->spool, sizeof launch.arena.header->spool, "%s",
             writing.recording.spool.path);
    status = launch_go(&launch);
    if (status) {
        writing_close(&writing, false);
        launch_cancel(&launch);
        return status;
    }

    bool written = follow(&launch, &writing, settings->on_full != ON_FULL_OVERWRITE);

    if (written) {
        if (!launch.obstructed)
            diagnose_emptiness(&writing.catalog, launch.argv[0]);
        diagnose_selection(&writing.catalog, settings, writing.catalog.launches);
        diagnose_silence(&writing.catalog, &writing.facts);
        diagnose_fault(&writing.catalog);
        diagnose_loss(&writing.catalog);
        if (settings->nan && writing.catalog.events)
            say_nan_verdict(request, writing.path);
        writing_report(&writing, request);
    }
    writing_close(&writing, !written);
    launch_close(&launch, !written);
    return written ? launch_pass_on_status(&launch) : EXIT_FLYREC_FAILED;
}

static int run(struct request *request)
{
    return request->pid ? record_running_program(request) : record_new_program(request);
}

const struct command record_command = {
    .name = "record",
    .bit = FOR_RECORD,
    .run = run,
    .operands = "[--] PROGRAM... | --pid PID",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .purpose = "run a program, and write its trace to a file",
    .details =
        "Stores every call, device times and the arguments of launches; the contents of buffers\n"
        "only with --values. The file, " DEFAULT_TRACE
        " unless -o names another, is a trace.dat that\n"
        "trace-cmd and KernelShark open too. An older one becomes FILE.old.\n"
        "With --pid, it takes what the rings of a running program hold and what follows, until "
        "the\n"
        "program ends or Ctrl-C; levels given with --level hold for that long.",
    .examples = "  flyrec record ./app && flyrec stat\n"
                "  flyrec record --values=16 -o bad.dat ./app\n"
                "  flyrec record --on-full overwrite ./server   keep only the last moments\n"
                "  flyrec record --pid 4242 --level dma=7 --duration 10s\n"
                "  mpirun -n 4 flyrec record -o rank%r.dat ./app\n",
};
