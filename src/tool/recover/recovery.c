// SPDX-License-Identifier: MIT
#include "tool/recover/recovery.h"

#include "shared/arena/liveness.h"
#include "tool/collect/lookup.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/recover/kernel_recovery.h"
#include "tool/recover/kernel_tap.h"
#include "tool/recover/scan.h"
#include "tool/recover/snapshot.h"
#include "util/folders.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct source {
    char path[PATH_MAX];
    char spool[sizeof((struct arena_header *)0)->spool + 1];
    struct scan scan;
    struct arena mapped;
    struct arena *arena; /* the scan's image, or `mapped` */
    struct kernel_tap tap;
    bool in_use, is_mapped;
    bool is_spool; /* without its arena; `mapped` is then an empty one */
};

/* Opening a pipe would take its writer from the scan. */
static bool map_if_in_use(struct source *source)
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

static void say_scanned(const struct source *source, const struct recovery_options *options)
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

static bool open_spool(struct source *source, uint64_t id, struct error *error)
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

static bool open_source(struct source *source, const struct recovery_options *options,
                        struct error *error)
{
    *source = (struct source){.arena = &source->scan.image.arena};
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
    /* A spool that is still growing would get ahead of a copy, and of the formats in it. */
    if (source->in_use && *source->spool && arena_has_collector(&source->mapped))
        source->arena = &source->mapped;
    else if (source->in_use && !snapshot_take(&source->scan.image, &source->mapped))
        say("some ring goes round faster than it can be copied, so its part ends a little later "
            "than the others'; more sub-buffers would help");
    /* Outlets are not made of pages, so they are read from the file itself. */
    source->is_mapped = source->in_use || (source->scan.is_arena_file &&
                                           arena_open(&source->mapped, source->path, ARENA_PRIVATE,
                                                      &(struct error){0}));
    return true;
}

static void close_source(struct source *source)
{
    scan_free(&source->scan);
    kernel_tap_close(&source->tap);
    if (source->is_mapped)
        arena_close(&source->mapped);
}

static bool write_trace(struct writing *writing, struct source *source)
{
    struct recording *recording = &writing->recording;

    recording->drain->damaged_pages = source->scan.image.damaged_pages;
    if (source->is_mapped)
        recording->drain->device_buffers.arena = &source->mapped;
    if (*source->spool && !recording_resume(recording, source->spool))
        say("the spool %s is gone, so only the events that are still in the arena are recovered",
            source->spool);
    kernel_tap_join(&source->tap, writing, false);
    /* The arena may be from before a reboot, so the time now says nothing about its events. */
    drain_end(recording->drain, source->arena == &source->mapped && !source->is_spool
                                    ? clock_ns(TRACE_CLOCK)
                                    : UINT64_MAX);
    metadata_add(&writing->metadata, META_RECOVERED_FROM, "%s", source->path);
    if (source->is_spool)
        metadata_add(&writing->metadata, META_STOPPED, "the end of its spool");
    if (!writing_finish(writing))
        say("cannot write %s: %s", writing->path, strerror(recording->problem));
    return !recording->problem;
}

static void remove_source(const struct source *source)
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

static bool recover(const struct recovery_options *options, struct source *source)
{
    struct writing writing;

    file_uses_read(options->invocation.files, source->path, "an input");
    file_uses_read(options->invocation.files, source->spool, "an input");
    if (source->scan.kernel.pages)
        return recover_kernel(&options->invocation, source->path, &source->scan.kernel, NULL);
    if (!writing_start(&writing, &options->invocation, source->arena,
                       (pid_t)source->arena->header->program))
        return false;

    bool written = write_trace(&writing, source);

    if (written) {
        diagnose_kernel(writing.recording.drain,
                        options->invocation.quiet || options->invocation.json);
        diagnose_retention(&writing.catalog, &writing.metadata, options->invocation.quiet);
        diagnose_selection(&writing.catalog, &writing.catalog.recorded, writing.catalog.launches);
        diagnose_silence(&writing.catalog, &writing.metadata);
        writing_report(&writing, &options->invocation);
    }
    if (written && writing.catalog.events == 0)
        say("%s holds no events", source->path);
    writing_close(&writing, false);
    return written;
}

int recover_operand(const struct recovery_options *options)
{
    const char *operand = options->invocation.operands[0];
    struct source source;
    struct error error;

    if (!operand || (!lookup_pid(operand) && is_folder(operand)))
        return recover_kernel_folder(&options->invocation, operand, options->kernel_trace)
                   ? 0
                   : EXIT_BAD_INPUT;
    if (!open_source(&source, options, &error)) {
        say("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    say_scanned(&source, options);

    bool is_tapped = kernel_tap_open(&source.tap, options->kernel_trace, &error);
    bool written = is_tapped && recover(options, &source);

    if (!is_tapped)
        say("%s", error.message);
    if (written && options->remove)
        remove_source(&source);
    close_source(&source);
    return written ? 0 : EXIT_BAD_INPUT;
}
