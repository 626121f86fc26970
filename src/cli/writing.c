// SPDX-License-Identifier: MIT
#include "cli/writing.h"

#include "render/json.h"
#include "render/provenance.h"
#include "util/io.h"
#include "util/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void observe(void *catalog, const struct event *event)
{
    catalog_feed(catalog, event);
}

bool writing_start(struct writing *writing, const struct request *request, struct arena *arena,
                   pid_t pid)
{
    struct error error;

    *writing = (struct writing){
        .path = output_expand(request->output ? request->output : DEFAULT_TRACE, pid, &error),
    };
    catalog_init(&writing->catalog);
    if (writing->path && recording_start(&writing->recording, arena, writing->path, &error)) {
        writing->recording.drain->observe = observe;
        writing->recording.drain->context = &writing->catalog;
        return true;
    }
    say("%s", error.message);
    free(writing->path);
    return false;
}

/* The default name of the output is no reason to push the input aside. */
bool writing_spares(const struct writing *writing, const char *input)
{
    bool clashes = output_is_same_file(writing->path, input);

    if (clashes)
        say("%s is the input; name another file with -o", writing->path);
    return !clashes;
}

bool writing_finish(struct writing *writing)
{
    const struct drain *drain = writing->recording.drain;
    const struct cap *cap = &writing->recording.cap;
    bool written = recording_finish(&writing->recording, &writing->facts);

    progress_end();
    /* The catalog was not shown the calls, nor most messages. */
    writing->catalog.messages += drain->messages;
    writing->catalog.events = drain->events + cap->marks - min_u64(cap->removed, drain->events);
    writing->catalog.calls = drain->calls;
    writing->catalog.lost = drain->lost + cap->removed;
    writing->catalog.device_points += drain->outlets.points;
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
    json_string(out, "file", writing->path);
    json_unsigned(out, "bytes", writing->recording.bytes);
    json_unsigned(out, "events", writing->catalog.events);
    json_unsigned(out, "calls", writing->catalog.calls);
    json_unsigned(out, "lost", writing->catalog.lost);
    json_unsigned(out, "overwritten", writing->recording.drain->overwritten);
    json_unsigned(out, "damaged_pages", writing->recording.drain->damaged_pages);
    text_add(out, "}\n");
    write_all(STDERR_FILENO, out->data, out->length);
}

void writing_report(const struct writing *writing, const struct request *request)
{
    const struct catalog *catalog = &writing->catalog;
    struct text out = {0};

    if (request->json) {
        report_as_json(writing, &out);
    } else if (!request->quiet && catalog->events) {
        if (!writing->recording.cap.removed &&
            (catalog->calls || !facts_find(&writing->facts, "channel", NULL)))
            text_printf(&out, "%" PRIu64 " call%s in ", catalog->calls, plural(catalog->calls));
        text_printf(&out, "%" PRIu64 " event%s, ", catalog->events, plural(catalog->events));
        text_add_size(&out, writing->recording.bytes);
        if (facts_find(&writing->facts, "signal", NULL)) {
            text_add(&out, "; the program ");
            render_program_end(&out, &writing->facts);
        }
        say("wrote %s: %s", writing->path, text_string(&out));
    }
    text_free(&out);
}

void writing_close(struct writing *writing, bool keep_spool)
{
    catalog_free(&writing->catalog);
    recording_close(&writing->recording, keep_spool);
    text_free(&writing->facts);
    free(writing->path);
}
