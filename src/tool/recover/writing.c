// SPDX-License-Identifier: MIT
#include "tool/recover/writing.h"

#include "tool/format/retention.h"
#include "tool/output/file_names.h"
#include "tool/output/json.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void observe(void *catalog, const struct event *event)
{
    catalog_feed(catalog, event);
}

bool writing_start(struct writing *writing, const struct invocation *invocation,
                   struct arena *arena, pid_t pid)
{
    struct error error;
    char *name =
        output_expand(invocation->output ? invocation->output : DEFAULT_TRACE, pid, &error);

    *writing = (struct writing){0};
    catalog_init(&writing->catalog);
    if (name && recording_start(&writing->recording, arena, name, invocation->files, &error)) {
        writing->recording.drain->observe = observe;
        writing->recording.drain->context = &writing->catalog;
        writing->path = output_title(writing->recording.output.name);
    } else {
        say("%s", error.message);
    }
    free(name);
    return writing->path;
}

int writing_failure(const struct output *output)
{
    return output->names_a_used_file ? EXIT_BAD_INPUT : EXIT_FLYREC_FAILED;
}

void writing_say_left_out(const struct output *output)
{
    if (output->number)
        say("nothing was recorded, so %s is not written", output->name);
    else
        say("nothing was recorded, so %s is still that of an earlier run", output->name);
}

bool writing_finish(struct writing *writing)
{
    const struct drain *drain = writing->recording.drain;
    const struct cap *cap = &writing->recording.cap;
    bool written = recording_finish(&writing->recording, &writing->metadata);

    progress_end();
    writing->path = output_title(writing->recording.output.name);
    if (written && writing->recording.is_left_out)
        writing_say_left_out(&writing->recording.output);
    /* The catalog was not shown the calls, nor most messages. */
    writing->catalog.messages += drain->messages;
    writing->catalog.events = drain->events + cap->marks - min_u64(cap->removed, drain->events);
    writing->catalog.calls = drain->calls;
    writing->catalog.lost = drain->lost + cap->removed;
    writing->catalog.device_points += drain->device_buffers.points;
    writing->catalog.device_lost = drain->device_lost;
    return written;
}

void writing_say_unwritten(const struct writing *writing, const char *arena_path)
{
    say("cannot write %s: %s; once the program has ended, what was recorded can be saved with: "
        "flyrec recover %s -o FILE",
        writing->path, strerror(writing->recording.problem), arena_path);
}

static void report_as_json(const struct writing *writing, struct text *out)
{
    json_open(out, NULL, '{');
    json_string(out, "file",
                writing->recording.is_left_out ? NULL : writing->recording.output.name);
    json_unsigned(out, "bytes", writing->recording.bytes);
    json_unsigned(out, "events", writing->catalog.events);
    json_unsigned(out, "calls", writing->catalog.calls);
    json_unsigned(out, "lost", writing->catalog.lost);
    json_unsigned(out, "overwritten", writing->recording.drain->overwritten);
    json_unsigned(out, "damaged_pages", writing->recording.drain->damaged_pages);
    text_add(out, "}\n");
    write_all(STDERR_FILENO, out->data, out->length);
}

void writing_report(const struct writing *writing, const struct invocation *invocation)
{
    const struct catalog *catalog = &writing->catalog;
    struct text out = {0};

    if (invocation->json) {
        report_as_json(writing, &out);
    } else if (!invocation->quiet && catalog->events) {
        if (!writing->recording.cap.removed &&
            (catalog->calls || !metadata_has(&writing->metadata, META_CHANNEL)))
            text_printf(&out, "%" PRIu64 " call%s in ", catalog->calls, plural(catalog->calls));
        text_printf(&out, "%" PRIu64 " event%s, ", catalog->events, plural(catalog->events));
        text_add_size(&out, writing->recording.bytes);
        if (metadata_has(&writing->metadata, META_SIGNAL)) {
            text_add(&out, "; the program ");
            render_program_end(&out, &writing->metadata);
        }
        say("wrote %s: %s", writing->path, text_string(&out));
    }
    text_free(&out);
}

void writing_close(struct writing *writing, bool keep_spool)
{
    catalog_free(&writing->catalog);
    recording_close(&writing->recording, keep_spool);
    metadata_free(&writing->metadata);
}
