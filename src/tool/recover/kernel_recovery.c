// SPDX-License-Identifier: MIT
#include "tool/recover/kernel_recovery.h"

#include "tool/diagnose/diagnosis.h"
#include "tracedat/reader.h"
#include "util/alloc.h"
#include "util/folders.h"
#include "util/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct kernel_job {
    struct image empty; /* a drain needs an arena, whose header says where the trace is from */
    struct kernel_streams streams;
    struct trace_file file;
};

static void say_states(const struct kernel_load *load, bool quiet)
{
    struct kernel_trace **traces = kernel_load_traces(load);
    struct text names = {0};

    for (enum kernel_trace_state state = KERNEL_TRACE_FROZEN; state < KERNEL_TRACE_STATES;
         state++) {
        size_t count = names.length = 0;

        for (size_t i = 0; i < load->traces.count; i++)
            if (traces[i]->label.state == state)
                text_printf(&names, "%s%s", count++ ? ", " : "", traces[i]->label.name);
        if (count && !quiet)
            say("%s %s %s", text_string(&names), count == 1 ? "was" : "were",
                kernel_state_name(state));
    }
    for (size_t i = 0; i < load->traces.count; i++)
        if (traces[i]->label.dropped)
            say("%s has dropped %" PRIu64 " event%s that came inside two other writes",
                traces[i]->label.name, traces[i]->label.dropped, plural(traces[i]->label.dropped));
    text_free(&names);
    free(traces);
}

void diagnose_kernel(const struct drain *drain, bool quiet)
{
    const struct kernel_streams *streams = drain->kernel;

    if (!streams)
        return;

    const struct kernel_load *load = streams->load;
    uint64_t missing = load->label.traces - min_u64(load->label.traces, load->traces.count);

    say_states(load, quiet);
    if (missing && load->is_whole_memory)
        say("%" PRIu64 " of the %u traces that were registered %s missing", missing,
            load->label.traces, missing == 1 ? "is" : "are");
    if (streams->unformatted)
        say("the formats of %" PRIu64 " event%s are missing, so those are shown as bytes",
            streams->unformatted, plural(streams->unformatted));
    if (!load->is_labelled && load->traces.count)
        say("the page that describes the clocks is missing, so the times are not those of dmesg");
    if (load->label.times_are_cycles)
        say("the boot ended before the kernel had a clock, so each cycle counts as a nanosecond");
    if (streams->joins_a_program && streams->cursors.overwritten)
        say("%" PRIu64 " of the kernel's events %s overwritten before flyrec read them; the driver "
            "needs more sub-buffers to keep more",
            streams->cursors.overwritten, streams->cursors.overwritten == 1 ? "was" : "were");
}

static void describe_origin(struct kernel_job *job, const char *source)
{
    const struct kernel_load *load = job->streams.load;
    struct arena_header *header = job->empty.arena.header;
    struct metadata *metadata = &job->file.metadata;

    metadata_add(metadata, META_RECOVERED_FROM, "%s", source);
    if (!load->is_labelled)
        return;
    header->magic = ARENA_MAGIC;
    header->created = kernel_streams_time(&job->streams, load->label.loaded_at);
    /* merge takes the pair for the distance between two clocks, which should be the latest. */
    if (kernel_load_realtime(load))
        header->created_realtime = header->created - kernel_streams_lead(&job->streams) +
                                   load->label.clock_offset + load->label.realtime_offset;
    memcpy(header->host, load->label.host, sizeof header->host);
    metadata_add(metadata, META_SYSTEM, "Linux %s", load->label.release);
    if (kernel_streams_lead(&job->streams))
        metadata_add_number(metadata, META_CLOCK_LEAD_NS, kernel_streams_lead(&job->streams));
}

static void conclude(const struct kernel_job *job, const struct invocation *invocation,
                     const char *source)
{
    const struct drain *drain = job->file.recording.drain;
    struct catalog catalog = {.lost = drain->lost};

    diagnose_kernel(drain, invocation_is_quiet(invocation));
    /* diagnose_kernel() has explained the drops, and a larger arena would not help them. */
    if (!drain->damaged_pages)
        catalog.lost = drain->overwritten;
    diagnose_retention(&catalog, &job->file.metadata, invocation->quiet);
    trace_file_report(&job->file, invocation);
    if (!drain->events)
        say("%s holds no events%s", source,
            drain->damaged_pages ? "" : "; a trace keeps only those up to its level");
}

/* Of a trace that `is_temporary`, only warnings are said. Returns false, having said why. */
static bool write_trace(const struct invocation *invocation, const char *source,
                        struct kernel_load *load, struct kernel_folder *folder, bool is_temporary)
{
    struct kernel_job job = {.empty.arena.id = load->id,
                             .streams = {.load = load, .folder = folder}};
    struct recording *recording = &job.file.recording;

    image_finish(&job.empty);
    if (!trace_file_start(&job.file, invocation, &job.empty.arena, 0)) {
        image_free(&job.empty);
        return false;
    }
    describe_origin(&job, source);
    drain_add_kernel(recording->drain, &job.streams);
    job.streams.cursors.damaged_pages = folder ? folder->damaged_pages : 0;
    drain_end(recording->drain, UINT64_MAX);

    bool written = trace_file_finish(&job.file);

    if (!written)
        say("cannot write %s: %s", job.file.path, strerror(recording->problem));
    else if (is_temporary)
        diagnose_kernel(recording->drain, true);
    else
        conclude(&job, invocation, source);
    trace_file_close(&job.file, false);
    kernel_streams_free(&job.streams);
    image_free(&job.empty);
    return written;
}

bool recover_kernel(const struct invocation *invocation, const char *source,
                    struct kernel_load *load, struct kernel_folder *folder)
{
    return write_trace(invocation, source, load, folder, false);
}

bool recover_kernel_folder(const struct invocation *invocation, const char *path, const char *names)
{
    struct kernel_folder folder;
    struct error error;

    if (!kernel_folder_open(&folder, path, names, KERNEL_EVENTS, &error))
        return say_error(&error);

    bool written = recover_kernel(invocation, path ? path : "the kernel", &folder.load, &folder);

    kernel_folder_close(&folder);
    return written;
}

/* Converts the folder to a trace file in `scratch`, opens that file, and unlinks it. */
static struct trace *open_through_file(struct kernel_folder *folder, const char *path,
                                       const char *scratch, struct error *error)
{
    char *name = xasprintf("%s/" DEFAULT_TRACE, scratch);
    struct text pattern = {0};
    struct trace *trace = NULL;

    for (const char *at = name; *at; at++)
        text_add_bytes(&pattern, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    error_set(error, "cannot read %s without a temporary file; set TMPDIR to another folder", path);
    if (write_trace(&(struct invocation){.output = text_string(&pattern)}, path, &folder->load,
                    folder, true))
        trace = trace_open(name, error);
    if (trace)
        trace->path = path;
    unlink(name);
    free(name);
    text_free(&pattern);
    return trace;
}

struct trace *open_trace_or_folder(const char *path, struct error *error)
{
    struct kernel_folder folder;
    struct trace *trace = NULL;

    if (!is_folder(path))
        return trace_open_any(path, error);
    if (!kernel_folder_open(&folder, path, NULL, KERNEL_EVENTS, error))
        return NULL;

    const char *given = getenv("TMPDIR");
    char *scratch = xasprintf("%s/flyrec-XXXXXX", given && *given ? given : "/tmp");

    if (mkdtemp(scratch)) {
        trace = open_through_file(&folder, path, scratch, error);
        rmdir(scratch);
    } else {
        error_set(error, "cannot read %s without a temporary file: %s: %s", path, scratch,
                  strerror(errno));
    }
    free(scratch);
    kernel_folder_close(&folder);
    return trace;
}
