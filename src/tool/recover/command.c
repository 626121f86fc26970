// SPDX-License-Identifier: MIT
/* flyrec recover and flyrec snapshot: each makes a trace of an arena, a dump or a kernel's rings.
 */
#include "shared/arena/liveness.h"
#include "tool/collect/lookup.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/options/common_options.h"
#include "tool/recover/driver_traces.h"
#include "tool/recover/kernel_recovery.h"
#include "tool/recover/scan.h"
#include "tool/recover/snapshot.h"
#include "util/folders.h"
#include "util/io.h"
#include "util/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct recovery_options {
    struct invocation invocation;
    const char *arena, *kernel_trace;
    bool remove;
};

// clang-format off
static const struct option_row recover_options[] = {
    {"arena", 0, "ID", TEXT_IN(struct recovery_options, arena), .help = "this one of several in a dump, not the newest"},
    {"remove", FLAG_IN(struct recovery_options, remove), .help = "remove the arena once the trace is written"},
    {0}};
// clang-format on

struct recovery_source {
    char path[PATH_MAX];
    char spool[sizeof((struct arena_header *)0)->spool + 1];
    struct scan scan;
    struct arena mapped;
    struct arena *arena; /* the scan's image, or `mapped` */
    struct driver_traces drivers;
    bool in_use, is_mapped;
    bool is_spool; /* the arena is gone, so `mapped` is an empty one */
};

/* Maps the source if it is an arena in use. A pipe is not opened: the scan needs its writer. */
static bool map_if_in_use(struct recovery_source *source)
{
    struct error ignored;
    struct stat status;

    if (stat(source->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !arena_open(&source->mapped, source->path, ARENA_PRIVATE, &ignored))
        return false;
    if (arena_has_writers(&source->mapped) || arena_has_collector(&source->mapped))
        return true;
    arena_close(&source->mapped);
    return false;
}

static void say_scanned(const struct recovery_source *source,
                        const struct recovery_options *options)
{
    const struct scan *scan = &source->scan;

    if (scan->problem)
        say("cannot read all of %s: %s", source->path, strerror(scan->problem));
    else if (scan->is_truncated)
        say("%s is truncated or damaged; what is sound in it is recovered", source->path);
    if (scan->others.length && !options->arena)
        say("recovering %s %08" PRIx32 "; --arena takes one of the others in %s: %s",
            scan->kernel.pages ? "the kernel's traces," : "arena",
            (uint32_t)(scan->kernel.pages ? scan->kernel.id : source->arena->id), source->path,
            scan->others.data);
}

static bool open_spool(struct recovery_source *source, uint64_t id, struct error *error)
{
    /* Large enough for a table of all rings. Its pages are never touched. */
    const struct arena_plan plan = {.ring_bytes = RING_DEFAULT_BYTES, .bytes = 256u << 20};

    if (!spool_has_notes(source->path, id))
        return fail(error,
                    "the arena of the spool %s is gone, and without it that holds no events which "
                    "can be read",
                    source->path);
    if (snprintf(source->spool, sizeof source->spool, "%s", source->path) >=
            (int)sizeof source->spool ||
        !arena_create_anonymous(&source->mapped, &plan))
        return fail(error, "cannot read %s: its name is too long, or memory has run out",
                    source->path);
    source->mapped.id = id;
    *source->mapped.header = (struct arena_header){.id = id};
    source->arena = &source->mapped;
    source->is_spool = source->is_mapped = true;
    say("the arena of %s is gone, and with it the newest events of each thread", source->path);
    return true;
}

static bool open_source(struct recovery_source *source, const struct recovery_options *options,
                        struct error *error)
{
    *source = (struct recovery_source){.arena = &source->scan.image.arena};
    if (!lookup_operand(options->invocation.operands[0], source->path, error))
        return false;

    uint64_t spooled = spool_arena_of(source->path);

    if (spooled)
        return open_spool(source, spooled, error);
    source->in_use = map_if_in_use(source);
    if (!source->in_use && !scan_file(&source->scan, source->path, options->arena, error))
        return false;
    text_string(&source->scan.others);
    if (source->scan.kernel.pages)
        return true;
    memcpy(source->spool, (source->in_use ? &source->mapped : source->arena)->header->spool,
           sizeof source->spool - 1);
    /* While a collector runs, its spool would get ahead of a snapshot, so read the arena itself. */
    if (source->in_use && *source->spool && arena_has_collector(&source->mapped))
        source->arena = &source->mapped;
    else if (source->in_use && !snapshot_take(&source->scan.image, &source->mapped))
        say("some ring goes round faster than it can be copied, so its part ends a little later "
            "than the others'; more sub-buffers would help");
    /* Device buffers are not made of pages, so they are read from the file itself. */
    source->is_mapped = source->in_use || (source->scan.is_arena_file &&
                                           arena_open(&source->mapped, source->path, ARENA_PRIVATE,
                                                      &(struct error){0}));
    return true;
}

static bool write_trace(struct trace_file *file, struct recovery_source *source)
{
    struct recording *recording = &file->recording;

    recording->drain->damaged_pages = source->scan.image.damaged_pages;
    if (source->is_mapped)
        recording->drain->device_buffers.arena = &source->mapped;
    if (*source->spool && !recording_resume(recording, source->spool))
        say("the spool %s is gone, so only the events that are still in the arena are recovered",
            source->spool);
    driver_traces_join(&source->drivers, file->recording.drain);
    /* The arena may be from before a reboot, so the time now says nothing about its events. */
    drain_end(recording->drain, source->arena == &source->mapped && !source->is_spool
                                    ? clock_ns(TRACE_CLOCK)
                                    : UINT64_MAX);
    metadata_add(&file->metadata, META_RECOVERED_FROM, "%s", source->path);
    if (source->is_spool)
        metadata_add(&file->metadata, META_STOPPED, "the end of its spool");
    if (!trace_file_finish(file))
        say("cannot write %s: %s", file->path, strerror(recording->problem));
    return !recording->problem;
}

static void remove_source(const struct recovery_source *source)
{
    if (source->in_use) {
        say("%s is still in use, and is kept", source->path);
    } else if (source->scan.problem) {
        say("%s could not be read whole, and is kept", source->path);
    } else if (!source->scan.is_arena_file && !source->is_spool) {
        say("%s is not an arena, and is kept", source->path);
    } else {
        if (spool_belongs_to(source->spool, source->arena->id))
            unlink(source->spool);
        unlink(source->path);
    }
}

static bool recover(const struct invocation *invocation, struct recovery_source *source)
{
    struct trace_file file;

    file_uses_read(invocation->files, source->path, "an input");
    file_uses_read(invocation->files, source->spool, "an input");
    if (source->scan.kernel.pages)
        return recover_kernel(invocation, source->path, &source->scan.kernel, NULL);
    if (!trace_file_start(&file, invocation, source->arena, (pid_t)source->arena->header->program))
        return false;

    bool written = write_trace(&file, source);

    if (written) {
        diagnose_kernel(file.recording.drain, invocation_is_quiet(invocation));
        diagnose_retention(&file.catalog, &file.metadata, invocation->quiet);
        diagnose_selection(&file.catalog, &file.catalog.recorded, file.catalog.launches);
        diagnose_silence(&file.catalog, &file.metadata);
        trace_file_report(&file, invocation);
    }
    if (written && file.catalog.events == 0)
        say("%s holds no events", source->path);
    trace_file_close(&file, false);
    return written;
}

/* Makes a trace of what the operand names. Returns the exit status. */
static int recover_operand(const struct recovery_options *options)
{
    const char *operand = options->invocation.operands[0];
    struct recovery_source source;
    struct error error;

    if (!operand || (!lookup_pid(operand) && is_folder(operand)))
        return recover_kernel_folder(&options->invocation, operand, options->kernel_trace)
                   ? 0
                   : EXIT_BAD_INPUT;
    if (!open_source(&source, options, &error))
        return bad_input("%s", error.message);
    say_scanned(&source, options);

    bool written = driver_traces_open(&source.drivers, options->kernel_trace, &error)
                       ? recover(&options->invocation, &source)
                       : say_error(&error);

    if (written && options->remove)
        remove_source(&source);
    scan_free(&source.scan);
    driver_traces_close(&source.drivers);
    if (source.is_mapped)
        arena_close(&source.mapped);
    return written ? 0 : EXIT_BAD_INPUT;
}

static int run_recover(void *options)
{
    progress_begin("recover");
    return recover_operand(options);
}

const struct command recover_command = {
    .name = "recover",
    .run = run_recover,
    .options_size = sizeof(struct recovery_options),
    .tables = {{trace_output_option}, {pid_operand_option}, {recover_options}, {quiet_option}},
    .operands = "PID|PATH",
    .min_operands = 1,
    .max_operands = 1,
    .purpose = "make a trace from what a dead program or kernel has left",
    .details =
        "PATH is an arena, a core file or any image of memory, plain or packed with zstd; - is\n"
        "standard input. An arena is left by a program with libflyrec that crashed, by one that\n"
        "ran with the variables of flyrec env, and by a recording whose collector was killed or\n"
        "whose disk was full. The traces of flyrec.ko are found in a kernel's dump (ELF, raw or\n"
        "compressed kdump), and in a copy of their folder in debugfs.\n"
        "The trace is flyrec.dat unless -o names another.",
    .examples = "  flyrec recover 4242 -o crash.dat --remove\n"
                "  flyrec recover /dev/shm/flyrec-1000/4242-1c0ffee5.arena\n"
                "  coredumpctl dump 4242 | flyrec recover -\n"
                "  flyrec recover /var/crash/202601051200/dump.202601051200\n",
};

static int run_snapshot(void *given)
{
    struct recovery_options *options = given;

    if (options->invocation.operand_count || options->kernel_trace)
        return recover_operand(options);
    return bad_input("an operand is missing; usage: flyrec snapshot [OPTIONS] %s",
                     options->invocation.command->operands);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .run = run_snapshot,
    .options_size = sizeof(struct recovery_options),
    .tables = {{trace_output_option},
               {pid_operand_option},
               {kernel_trace_option, offsetof(struct recovery_options, kernel_trace)},
               {quiet_option}},
    .operands = "PID|ARENA | --kernel-trace NAME [PID]",
    .max_operands = 1,
    .purpose = "copy the rings of a running program, or of a driver, into a trace",
    .details =
        "All threads' events end at the same moment. The program neither stops nor waits, and\n"
        "its rings keep what they hold. The trace is flyrec.dat unless -o names another.",
    .examples = "  flyrec snapshot 4242 && flyrec report -t\n"
                "  flyrec snapshot $(pidof server) -o stuck.dat\n"
                "  flyrec snapshot --kernel-trace 'copy.*'\n",
};
