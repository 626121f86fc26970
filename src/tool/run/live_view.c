// SPDX-License-Identifier: MIT
#include "tool/run/live_view.h"

#include "tool/recover/writing.h"
#include "tool/run/text_cap.h"
#include "util/io.h"

#include <errno.h>
#include <unistd.h>

static void cut(struct sink *sink)
{
    if (!sink->printer.problem && !text_cap_cut(sink->printer.fd, sink->cap, sink->evicts))
        sink->printer.problem = errno;
}

/* An older file stays until there is something to put in its place. */
static void take_place(struct sink *sink)
{
    if (sink->output && sink->view.catalog.events && !sink->printer.problem &&
        !output_place(sink->output))
        sink->printer.problem = errno;
}

/* One launch may have any number of lines, so this is done after each write. */
static void after_write(void *context, uint64_t bytes)
{
    struct sink *sink = context;

    /* To a slow reader, one round's text may take longer than a writer waits for a sign of life. */
    arena_heartbeat(sink->arena);
    take_place(sink);
    sink->written += bytes;
    if (!sink->cap || sink->written <= (sink->evicts ? 2 : 1) * sink->cap)
        return;
    cut(sink);
    sink->written = sink->cap;
    sink->is_full = sink->printer.is_closed = !sink->evicts;
}

void sink_start(struct sink *sink, const struct request *request, const struct formats *formats,
                enum view_kind kind, bool brief)
{
    view_start(
        &sink->view, kind, &sink->printer, &request->settings, request->messages,
        (struct listing_options){brief, request->names_only, request->times, request->source});
    sink->feed.merge.formats = sink->view.decoder.stored = formats;
    sink->view.tracker = kind == VIEW_LINES ? NULL : &sink->tracker;
    sink->printer.on_write = after_write;
    sink->printer.context = sink;
}

static void write_events(void *context)
{
    struct sink *sink = context;

    for (const struct event *event; (event = feed_next(&sink->feed, sink->until));) {
        if (sink->image && elf_formats_match(sink->image, event))
            device_decoder_add_metadata(&sink->view.decoder, &sink->image->metadata);
        if (!sink->printer.problem)
            view_feed(&sink->view, event);
    }
    if (sink->until != UINT64_MAX)
        view_keep_up(&sink->view, sink->until);
}

void sink_write(struct sink *sink, uint64_t until)
{
    sink->until = until;
    worker_give(sink->worker, write_events, sink);
}

bool sink_finish(struct sink *sink)
{
    view_finish(&sink->view);
    take_place(sink);
    if (sink->output && sink->output->draft && !sink->printer.problem)
        writing_say_left_out(sink->output);
    if (sink->cap)
        cut(sink);
    if (!sink->printer.problem || sink->printer.problem == EPIPE)
        return true;
    say("cannot write %s: %s", sink->output ? output_title(sink->output->name) : "the trace",
        strerror(sink->printer.problem));
    return false;
}

void sink_free(struct sink *sink)
{
    feed_free(&sink->feed);
    tracker_free(&sink->tracker);
    view_free(&sink->view);
    text_free(&sink->printer.text);
}
