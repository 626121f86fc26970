// SPDX-License-Identifier: MIT
#include "tool/analysis/diff/rank_reading.h"

#include "shared/settings/selection.h"
#include "tool/diagnose/diagnosis.h"
#include "tool/format/message.h"
#include "tool/reader/lookup.h"
#include "tool/reader/reader.h"
#include "tracedat/inputs.h"
#include "util/alloc.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

struct rank_reading {
    struct ranks *job;
    const struct settings *asked;
    struct trace *trace;
    bool split;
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
static bool find_input(const struct rank_reading *reading, const struct event *event,
                       struct merged_input *found)
{
    const char *name = event_instance_name(event);
    size_t length = strcspn(name, "/");

    for (const char *place = NULL; merged_input_next(&reading->trace->metadata, &place, found);)
        if (strlen(found->label) == length && strncmp(name, found->label, length) == 0)
            return true;
    return false;
}

static struct rank *rank_of(struct rank_reading *reading, const struct event *event)
{
    struct merged_input input;
    bool is_merged = reading->split && find_input(reading, event, &input);
    uint64_t key = is_merged        ? hash_string(HASH_START, input.label)
                   : reading->split ? event->owner.process
                                    : 0;
    struct rank *rank = map_get(&reading->ranks, key);

    if (!rank) {
        char *process = xasprintf("pid %d", event->owner.pid);

        map_set(&reading->ranks, key, rank = ranks_add(reading->job));
        name_rank(rank, is_merged ? input.rank : NULL, is_merged ? input.label : process);
        free(process);
    }
    return rank;
}

static void add_step(struct rank_reading *reading, const struct event *event, const char *name,
                     uint64_t number)
{
    struct thread *thread = map_get(&reading->threads, thread_key(event));
    uint64_t key = hash_string(HASH_START, name);

    if (!thread) {
        struct rank *rank = rank_of(reading, event);

        map_set(&reading->threads, thread_key(event), thread = xzalloc(sizeof *thread));
        thread->sequence = xzalloc(sizeof *thread->sequence);
        thread->sequence->is_main = event->owner.tid == event->owner.pid;
        *APPEND(rank->sequences, rank->sequence_count) = thread->sequence;
    }
    if (!map_get(&reading->job->names, key))
        map_set(&reading->job->names, key, xstrdup(name));
    *APPEND(thread->sequence->steps, thread->sequence->count) =
        (struct step){map_get(&reading->job->names, key), number, event->time};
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
static void add_range(struct rank_reading *reading, const struct event *event)
{
    struct message message;

    if (!message_open(&message, event))
        return;
    if (message.point->kind == POINT_BEGIN) {
        const char *format = message.point->format;

        reading->name.length = 0;
        if (*format == '%')
            render_message(&reading->name, &message);
        else if (!ranges_add_nvtx_name(&reading->name, &message))
            text_add_bytes(&reading->name, format, point_name_length(format));
        text_add_char(&reading->name, '\0');
        drop_rank_numbers(reading->name.data);
        add_step(reading, event, reading->name.data, 0);
    }
    message_close(&message);
}

static void add_event(void *state, struct reader *reader, const struct event *event)
{
    struct rank_reading *reading = state;
    struct thread *thread = map_get(&reading->threads, thread_key(event));
    struct launch_event launch;

    if (event_is(event, &launch_schema)) {
        event_decode(event, &launch);

        const struct kernel_signature *signature =
            catalog_signature(&reader->catalog, launch.signature);
        const char *name = signature ? signature->name : span_string(launch.kernel);

        if (launch.number && !(launch.flags & COMMAND_INTO_GRAPH) &&
            selection_has_launch(reading->asked, name, launch.number))
            add_step(reading, event, name, launch.number);
    } else if (thread && event->format->role == FORMAT_CALL_ENTRY) {
        thread->before_call = thread->sequence->count;
    } else if (thread && event->format->role == FORMAT_CALL_EXIT) {
        /* A launch that was refused did not happen. */
        if (exit_status(event->format, event->payload))
            thread->sequence->count = min_u64(thread->sequence->count, thread->before_call);
        thread->before_call = thread->sequence->count;
    } else {
        add_range(reading, event);
    }
}

static void free_reading(void *state)
{
    struct rank_reading *reading = state;

    map_free(&reading->ranks, NULL);
    map_free(&reading->threads, free);
    text_free(&reading->name);
}

static const struct analysis rank_analysis = {
    .state_size = sizeof(struct rank_reading), .event = add_event, .free = free_reading};

/* Returns whether the trace may lack launches. */
static bool say_what_lacks(const struct reader *reader)
{
    const struct trace *trace = reader->trace;

    if (reader->lacks & LACKS_DAMAGED_PART)
        say("%s; the launches that are whole were compared", trace->problem.message);
    else if (reader->lacks & (LACKS_HISTORY | LACKS_END))
        say("%s has only a part of its run, so a difference may be only what is missing",
            trace->path);
    diagnose_untraced(&reader->catalog, trace->path, "it may lack launches");
    return reader->lacks & (LACKS_DAMAGED_PART | LACKS_HISTORY | LACKS_END | LACKS_UNTRACED_CALLS);
}

bool ranks_read(struct ranks *job, const char *path, const struct settings *asked, bool split,
                struct error *error)
{
    struct trace *trace = trace_open(path, error);
    size_t first_rank = job->count;
    struct reader reader;

    if (!trace)
        return false;
    reader_init(&reader, trace, NULL);

    struct rank_reading *reading = reader_add(&reader, &rank_analysis);

    *reading = (struct rank_reading){.job = job, .asked = asked, .trace = trace, .split = split};
    if (!split) {
        map_set(&reading->ranks, 0, ranks_add(job));
        name_rank(job->ranks[first_rank], metadata_next(&trace->metadata, META_RANK, NULL), path);
    }
    reader_start(&reader, NULL);
    reader_read(&reader);

    bool is_incomplete = say_what_lacks(&reader);

    for (size_t i = first_rank; i < job->count; i++) {
        job->ranks[i]->path = path;
        job->ranks[i]->is_incomplete = is_incomplete;
        job->ranks[i]->lacks_start = reader.lacks & LACKS_START;
    }
    reader_free(&reader);
    trace_close(trace);
    return true;
}
