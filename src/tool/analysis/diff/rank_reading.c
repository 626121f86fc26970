// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/rank_reading.h"

#include "shared/settings/selection.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/format/message.h"
#include "tool/reader/catalog.h"
#include "tool/reader/ranges.h"
#include "tracedat/inputs.h"
#include "tracedat/reader.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

struct reader {
    struct ranks *job;
    const struct settings *asked;
    struct trace *trace;
    bool split;
    struct catalog catalog;
    struct map ranks, threads;
    struct text name;
};

struct thread {
    struct sequence *sequence;
    size_t before_call; /* its count of steps */
};

static void name_rank(struct rank *rank, const char *number, const char *otherwise)
{
    char *end = NULL;
    int64_t parsed = number && *number ? strtoll(number, &end, 10) : -1;

    rank->number = end && !*end && parsed >= 0 ? parsed : -1;
    rank->label = rank->number < 0 ? xstrdup(otherwise) : xasprintf("rank %" PRId64, rank->number);
}

/* A merged file's instances are named LABEL or LABEL/NAME, by the label of their input. */
static bool find_input(const struct reader *reader, const struct event *event,
                       struct merged_input *found)
{
    const char *name = event_instance_name(event);
    size_t length = strcspn(name, "/");

    for (const char *place = NULL; merged_input_next(&reader->trace->metadata, &place, found);)
        if (strlen(found->label) == length && strncmp(name, found->label, length) == 0)
            return true;
    return false;
}

static struct rank *rank_of(struct reader *reader, const struct event *event)
{
    struct merged_input input;
    bool is_merged = reader->split && find_input(reader, event, &input);
    uint64_t key = is_merged       ? hash_string(HASH_START, input.label)
                   : reader->split ? event->owner.process
                                   : 0;
    struct rank *rank = map_get(&reader->ranks, key);

    if (!rank) {
        char *process = xasprintf("pid %d", event->owner.pid);

        map_set(&reader->ranks, key, rank = ranks_add(reader->job));
        name_rank(rank, is_merged ? input.rank : NULL, is_merged ? input.label : process);
        free(process);
    }
    return rank;
}

static uint64_t thread_key(const struct event *event)
{
    return (uint64_t)event->owner.process << 32 | (uint32_t)event->owner.tid;
}

static void add_step(struct reader *reader, const struct event *event, const char *name,
                     uint64_t number)
{
    struct thread *thread = map_get(&reader->threads, thread_key(event));
    uint64_t key = hash_string(HASH_START, name);

    if (!thread) {
        struct rank *rank = rank_of(reader, event);

        map_set(&reader->threads, thread_key(event), thread = xzalloc(sizeof *thread));
        thread->sequence = xzalloc(sizeof *thread->sequence);
        thread->sequence->is_main = event->owner.tid == event->owner.pid;
        *APPEND(rank->sequences, rank->sequence_count) = thread->sequence;
    }
    if (!map_get(&reader->job->names, key))
        map_set(&reader->job->names, key, xstrdup(name));
    *APPEND(thread->sequence->steps, thread->sequence->count) =
        (struct step){map_get(&reader->job->names, key), number, event->time};
}

/* "rank 3: forward" is the same range as "rank 4: forward". */
static void drop_rank_numbers(char *name)
{
    for (char *at = name; (at = strcasestr(at, "rank"));) {
        at += strlen("rank");
        at += strspn(at, " =_:#");

        size_t digits = strspn(at, "0123456789");

        if (digits) {
            *at = 'N';
            memmove(at + 1, at + digits, strlen(at + digits) + 1);
        }
    }
}

/* A span has the name of its format; but NVTX's names are values. */
static void add_range(struct reader *reader, const struct event *event)
{
    struct message message;

    if (!message_open(&message, event))
        return;
    if (message.point->kind == POINT_BEGIN) {
        const char *format = message.point->format;

        reader->name.length = 0;
        if (*format == '%')
            render_message(&reader->name, &message);
        else if (!ranges_add_nvtx_name(&reader->name, &message))
            text_add_bytes(&reader->name, format, point_name_length(format));
        text_add_char(&reader->name, '\0');
        drop_rank_numbers(reader->name.data);
        add_step(reader, event, reader->name.data, 0);
    }
    message_close(&message);
}

static void feed(struct reader *reader, const struct event *event)
{
    struct thread *thread = map_get(&reader->threads, thread_key(event));
    struct launch_event launch;

    catalog_feed(&reader->catalog, event);
    if (event_is(event, &launch_schema)) {
        event_decode(event, &launch);

        const struct kernel_signature *signature =
            catalog_signature(&reader->catalog, launch.signature);
        const char *name = signature ? signature->name : span_string(launch.kernel);

        if (launch.number && !(launch.flags & COMMAND_INTO_GRAPH) &&
            selection_has_launch(reader->asked, name, launch.number))
            add_step(reader, event, name, launch.number);
    } else if (thread && event->format->role == FORMAT_CALL_ENTRY) {
        thread->before_call = thread->sequence->count;
    } else if (thread && event->format->role == FORMAT_CALL_EXIT) {
        /* A launch that was refused did not happen. */
        if (exit_status(event->format, event->payload))
            thread->sequence->count = min_u64(thread->sequence->count, thread->before_call);
        thread->before_call = thread->sequence->count;
    } else {
        add_range(reader, event);
    }
}

static void note_what_lacks(const struct reader *reader, size_t first_rank)
{
    const struct trace *trace = reader->trace;
    const struct settings *recorded = &reader->catalog.recorded;
    bool lacks_history = catalog_lacks_history(&reader->catalog);
    bool is_incomplete =
        lacks_history || trace->problem.message[0] || metadata_has(&trace->metadata, META_STOPPED);

    if (trace->problem.message[0])
        say("%s; the launches that are whole were compared", trace->problem.message);
    else if (is_incomplete)
        say("%s has only a part of its run, so a difference may be only what is missing",
            trace->path);
    is_incomplete |= diagnose_untraced(&reader->catalog, trace->path, "it may lack launches");
    for (size_t i = first_rank; i < reader->job->count; i++) {
        struct rank *rank = reader->job->ranks[i];

        rank->is_incomplete = is_incomplete;
        rank->lacks_start =
            recorded->delay_ns ||
            (lacks_history && (recorded->on_full == ON_FULL_OVERWRITE ||
                               metadata_next(&trace->metadata, META_EVICTED, NULL)));
    }
}

bool ranks_read(struct ranks *job, const char *path, const struct settings *asked, bool split,
                struct error *error)
{
    struct reader reader = {job, asked, trace_open(path, error), split};
    size_t first_rank = job->count;

    if (!reader.trace)
        return false;
    catalog_init(&reader.catalog);
    if (!split) {
        map_set(&reader.ranks, 0, ranks_add(job));
        name_rank(job->ranks[first_rank], metadata_next(&reader.trace->metadata, META_RANK, NULL),
                  path);
    }
    for (const struct event *event; (event = trace_next(reader.trace));)
        feed(&reader, event);
    note_what_lacks(&reader, first_rank);
    for (size_t i = first_rank; i < job->count; i++)
        job->ranks[i]->path = path;
    map_free(&reader.ranks, NULL);
    map_free(&reader.threads, free);
    text_free(&reader.name);
    catalog_free(&reader.catalog);
    trace_close(reader.trace);
    return true;
}
