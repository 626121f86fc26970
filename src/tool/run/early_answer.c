// SPDX-License-Identifier: MIT
#include "tool/run/early_answer.h"

/* A thread that is preempted between reading the clock and writing its event has this long. */
#define LAG_NS (100 * NS_PER_MS)

void early_answer_start(struct early_answer *answer, const struct analysis *analysis,
                        const struct settings *selection, const struct drain *drain)
{
    answer->drain = drain;
    answer->feed.merge.formats = &drain->formats;
    reader_init(&answer->reader, NULL, selection);
    answer->reader.decoder.stored = &drain->formats;
    reader_add(&answer->reader, analysis);
    reader_start(&answer->reader, NULL);
}

bool early_answer_keep_up(struct early_answer *answer, uint64_t until, bool is_behind)
{
    if (until != UINT64_MAX) {
        answer->rounds_behind = is_behind ? answer->rounds_behind + 1 : 0;
        if (answer->rounds_behind > EARLY_ANSWER_MAX_ROUNDS_BEHIND)
            return false;
        until -= min_u64(until, LAG_NS);
    }
    for (const struct event *event; (event = feed_next(&answer->feed, until));) {
        /* A definition has the time at which its process began. */
        if (event->time >= answer->last_time)
            answer->last_time = event->time;
        else if (answer->drain->streams[event->stream]->kind != RING_DEFINITIONS)
            return false;
        reader_feed(&answer->reader, event);
    }
    return true;
}

bool early_answer_print(struct early_answer *answer, struct trace *trace,
                        const struct catalog *catalog, struct printer *printer, bool as_json)
{
    struct reader *reader = &answer->reader;

    if (!answer->drain || reader->catalog.events != catalog->events ||
        (what_is_lacking(catalog, trace) & ~(unsigned)(LACKS_DESELECTED | LACKS_UNTRACED_CALLS)))
        return false;
    reader->trace = trace;
    reader->printer = printer;
    reader_finish(reader);
    answer->is_finished = true;
    reader_print(reader, as_json);
    reader->trace = NULL;
    reader->printer = NULL;
    return true;
}

void early_answer_free(struct early_answer *answer)
{
    if (!answer->drain)
        return;
    /* Only finishing frees the operations that are still open. */
    if (!answer->is_finished)
        joiner_finish(&answer->reader.joiner);
    feed_free(&answer->feed);
    reader_free(&answer->reader);
    *answer = (struct early_answer){0};
}
