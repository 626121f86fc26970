// SPDX-License-Identifier: MIT
/* Events, waits, and the commands that only order others. */
#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/marks.h"
#include "inproc/tracer/cuda/releases.h"
#include "inproc/tracer/cuda/waiting.h"
#include "inproc/tracer/sites/sites.h"
#include "inproc/tracer/sources.h"
#include "inproc/tracer/visit.h"

/* Where one of the program's events was last recorded. */
struct mark {
    struct cuda_stream *stream; /* or NULL */
    int64_t command;
    bool sleeps; /* waiting for it blocks, where flyrec's events would spin */
    bool is_timed;
    struct account_reading reading;
};

static void enqueue(struct call *call, unsigned traits)
{
    struct stream_command command;

    stream_command_begin(&command, call, call_queue(call), traits);
    stream_command_record(&command, COMMAND_OTHER);
    stream_command_run(&command);
}

void cuda_on_enqueue(struct call *call)
{
    enqueue(call, WATCHED);
}

void cuda_on_gate(struct call *call)
{
    enqueue(call, WATCHED | GATING);
}

void cuda_on_create_event(struct call *call)
{
    struct mark *mark = cuda_claim_state(cuda_create(call), sizeof *mark);

    if (!mark)
        return;

    unsigned flags = call_is(call, CU_cuEventCreate) ? ARGS(call, cuEventCreate)->Flags
                                                     : CU_EVENT_DISABLE_TIMING;

    /* An earlier event with this handle may have left its reading in a time account. */
    if (mark->is_timed)
        reading_take(&mark->reading, NULL);
    *mark = (struct mark){.command = OBJECT_NONE,
                          .sleeps = flags & CU_EVENT_BLOCKING_SYNC,
                          .is_timed = session_reads_back && !session_is_standby &&
                                      !(flags & CU_EVENT_DISABLE_TIMING)};
}

void cuda_adopt_event(CUevent event)
{
    struct mark *mark = cuda_claim_state(cuda_mention(KIND_MARK, event), sizeof *mark);

    if (mark && mark->is_timed)
        reading_take(&mark->reading, NULL);
    if (mark)
        *mark = (struct mark){.command = OBJECT_NONE};
}

static void forget_record(struct object *event)
{
    struct mark *mark = event->cuda_state;

    if (!mark)
        return;
    POKE(mark->stream, NULL);
    POKE(mark->command, OBJECT_UNKNOWN);
}

/* An idle program may have recorded any event again, in any stream. */
static void forget_records(void)
{
    if (session_is_standby)
        objects_for_each(KIND_MARK, forget_record);
}

static __attribute__((constructor)) void listen_for_visits(void)
{
    static struct visit_listener listener = {.prepare = forget_records};

    visit_listen(&listener);
}

static struct mark mark_of(CUevent event)
{
    struct mark *mark = cuda_live_state(KIND_MARK, event);

    return mark ? (struct mark){.stream = PEEK(mark->stream),
                                .command = PEEK(mark->command),
                                .sleeps = mark->sleeps}
                : (struct mark){.stream = NULL, .command = OBJECT_UNKNOWN};
}

void cuda_on_marker(struct call *call)
{
    struct mark *mark = cuda_live_state(KIND_MARK, ARGS(call, cuEventRecord)->hEvent);
    struct stream_command command;

    stream_command_begin(&command, call, call_queue(call), UNWATCHED);
    stream_command_record(&command, COMMAND_MARKER);
    if (stream_command_run(&command) && mark) {
        POKE(mark->stream,
             command.flags & COMMAND_INTO_GRAPH ? NULL : stream_of(call, call_queue(call)));
        POKE(mark->command, (int64_t)command.id);
        if (mark->is_timed)
            reading_take(&mark->reading, PEEK(mark->stream));
    }
}

void mark_set_without_stream(CUevent event, uint64_t command)
{
    struct mark *mark = cuda_live_state(KIND_MARK, event);

    if (!mark)
        return;
    POKE(mark->stream, NULL);
    POKE(mark->command, (int64_t)command);
    if (mark->is_timed)
        reading_take(&mark->reading, NULL);
}

/* A marker without a queue follows the commands of all streams. */
void cuda_on_mark_context(struct call *call)
{
    struct command_event event = {.command = recorder_next(COUNTER_COMMAND),
                                  .queue = OBJECT_NONE,
                                  .flags = COMMAND_LEGACY_STREAM | COMMAND_UNWATCHED,
                                  .kind = COMMAND_MARKER};

    if (call->recorded) {
        event.site = site_of(call->caller);
        record_event(&command_schema, call->start, &event);
    }
    if (cuda_forward(call))
        mark_set_without_stream(ARGS(call, cuCtxRecordEvent)->hEvent, event.command);
}

/* The wait for the event must not count as the time of a stream's next launch. */
void cuda_on_hold_context(struct call *call)
{
    contexts_for_each (context)
        streams_for_each (stream, context)
            POKE(stream->ends_with_event, false);
    cuda_forward(call);
}

void cuda_on_elapsed_time(struct call *call)
{
    const struct cuEventElapsedTime_args *args = call->args;
    const struct mark *start = cuda_live_state(KIND_MARK, args->hStart);
    const struct mark *end = cuda_live_state(KIND_MARK, args->hEnd);

    if (cuda_forward(call) && start && end && args->pMilliseconds)
        *args->pMilliseconds =
            reading_correct(&start->reading, &end->reading, *args->pMilliseconds);
}

void cuda_on_barrier(struct call *call)
{
    struct mark mark = mark_of(ARGS(call, cuStreamWaitEvent)->hEvent);
    struct stream_command command;
    /* If the event's stream may be waiting for the host, then so may this one from now on. */
    bool gated = mark.stream && PEEK(mark.stream->ended) < PEEK(mark.stream->overdue);

    stream_command_begin(&command, call, call_queue(call), gated ? GATING : UNWATCHED);
    command.waits = (struct span){&mark.command, sizeof mark.command};
    stream_command_record(&command, COMMAND_BARRIER);
    stream_command_run(&command);
}

/* With neither a stream nor a mark, it is a wait for the whole context. Returns its id. */
static uint64_t record_wait(const struct call *call, const struct cuda_stream *stream,
                            const struct mark *mark)
{
    struct command_event event = {
        .command = recorder_next(COUNTER_COMMAND),
        .queue = stream ? stream->number : OBJECT_NONE,
        .flags = COMMAND_BLOCKING | COMMAND_UNWATCHED | (stream ? stream->flags : 0),
        .kind = COMMAND_HOST_WAIT,
        .waits = {mark ? &mark->command : NULL, mark ? sizeof mark->command : 0}};

    if (call->recorded) {
        event.site = site_of(call->caller);
        record_event(&command_schema, call->start, &event);
        if (session_settings.hash)
            sources_check_before_wait(event.queue);
    }
    return event.command;
}

void cuda_on_ask_for_end(struct call *call)
{
    /* A program that polls a long queue is not hung, and only the ends so far can show that. */
    if (cuda_forward(call) ||
        (call->status == CUDA_ERROR_NOT_READY && settings_watch_for_hangs(&session_settings)))
        watches_sweep_all();
}

void cuda_on_wait_for_stream(struct call *call)
{
    struct cuda_stream *stream = stream_of(call, call_queue(call));
    uint64_t id = record_wait(call, stream, NULL);

    if (stream && !stream_is_capturing(stream))
        wait_recording_ends(stream->context, stream, id);
    cuda_on_ask_for_end(call);
}

void cuda_on_wait_for_event(struct call *call)
{
    struct mark mark = mark_of(ARGS(call, cuEventSynchronize)->hEvent);

    record_wait(call, NULL, &mark);
    if (mark.stream && (!mark.sleeps || mark.stream->context->sleeps))
        wait_recording_ends(mark.stream->context, mark.stream, (uint64_t)mark.command);
    cuda_on_ask_for_end(call);
}

void cuda_on_wait_for_context(struct call *call)
{
    CUcontext named =
        call_is(call, CU_cuCtxSynchronize_v2) ? ARGS(call, cuCtxSynchronize_v2)->ctx : NULL;
    struct context *context = named ? context_find(named) : context_current();
    uint64_t id = record_wait(call, NULL, NULL);

    if (context && !captures_are_open())
        wait_recording_ends(context, NULL, id);
    cuda_on_ask_for_end(call);
    if (context && call->status == CUDA_SUCCESS) {
        POKE(context->has_unwatched_launches, false);
        releases_catch_up(context);
    }
}
