// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/command.h"

#include "inproc/tracer/cuda/copies.h"
#include "inproc/tracer/cuda/own.h"
#include "inproc/tracer/cuda/probing.h"
#include "inproc/tracer/cuda/room.h"
#include "inproc/tracer/sites/sites.h"

#define SWEEP_EVERY_NS (NS_PER_MS / 2)

/*
 * The legacy stream may not be used either while a stream that has an order with it captures. A
 * plain recording saves the question unless a capture is known to be open.
 */
INLINE_ACROSS_FILES bool stream_is_capturing(struct stream *stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    bool captures =
        (session_reads_back || session_settings.sync || captures_are_open()) &&
        (cu.cuStreamIsCapturing(stream->handle, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
         status != CU_STREAM_CAPTURE_STATUS_NONE);

    if (captures != PEEK(stream->captures))
        POKE(stream->captures, captures);
    return captures;
}

/* A wait is long only for what the user has asked for. */
static enum patience patience_of_session(void)
{
    return session_settings.sync || session_inspects ? FOR_LONG : FOR_A_MOMENT;
}

static ALWAYS_INLINE struct cuda_watch *take_watch(struct stream *stream)
{
    return LIKELY(stream_has_room(stream, WATCH_EVENTS)) ||
                   stream_wait_for_room(stream, WATCH_EVENTS, patience_of_session())
               ? watch_take(stream, WATCH_EVENTS)
               : NULL;
}

/* The ledger needs the time of a command even if the trace does not. */
static __attribute__((noinline)) void watch_for_tracker(struct stream_command *command)
{
    if (!(command->manner & WATCHED) || !PEEK(command->stream->context->tracker.is_read) ||
        !(command->watch = take_watch(command->stream)))
        return;
    command->watch->subject.command = command->id;
    command->flags |= COMMAND_UNWATCHED;
}

static ALWAYS_INLINE void arrange_watch(struct stream_command *command)
{
    struct stream *stream = command->stream;
    bool launches = command->manner & LAUNCHING, recorded = command->call->recorded;

    if (launches && session_settings.sync) {
        watches_sweep(stream);
        command->synchronise =
            stream_may_wait(stream) && stream_make_room(stream, WATCH_EVENTS, FOR_LONG);
        command->flags |= command->synchronise ? 0 : COMMAND_NOT_SYNCED;
    }

    struct cuda_watch *watch = NULL;

    if ((recorded && (command->manner & WATCHED) && session_settings.device_times) ||
        command->synchronise || (command->manner & (GATING | POINTED)) || command->probed)
        command->watch = watch = take_watch(stream);
    else
        watch_for_tracker(command);
    if (watch) {
        watch->subject.command = command->id;
        watch->subject.call_start = command->call->start;
        watch->subject.recorded =
            recorded && (session_settings.device_times || !(command->manner & POINTED));
        watch->subject.launches = launches;
    } else if (launches) {
        POKE(stream->context->has_unwatched_launches, true);
    }
}

INLINE_ACROSS_FILES void stream_command_find(struct stream_command *command, struct call *call,
                                             CUstream handle)
{
    struct stream *stream = stream_of(call, handle);

    /* Member by member: an initialiser would clear the whole struct first. */
    command->call = call;
    command->stream = stream;
    command->watch = NULL;
    command->synchronise = false;
    command->before = command->after = NULL;
    command->inspection = NULL;
    command->digests = 0;
    command->waits = string_span(NULL);
    command->queue_number = stream ? stream->number : object_number(KIND_QUEUE, handle);
    command->flags = stream   ? stream->flags
                     : handle ? COMMAND_CREATED_STREAM
                              : COMMAND_LEGACY_STREAM;
    if (stream && stream_is_capturing(stream)) {
        command->flags |= COMMAND_INTO_GRAPH;
        command->stream = NULL;
    }
}

INLINE_ACROSS_FILES void stream_command_arrange(struct stream_command *command, unsigned manner)
{
    command->manner = manner;
    command->probed = probes_are_attached() && !(command->flags & COMMAND_INTO_GRAPH)
                          ? cuda_probing_begin(command->call, command->stream)
                          : NULL;
    if (command->stream &&
        ((manner == UNWATCHED && !command->probed) || !stream_lock_take(&command->stream->lock)))
        command->stream = NULL;
    /* Under the lock, so that the ids in one stream are in order. */
    command->id = command->call->command = recorder_next(COUNTER_COMMAND);
    if (command->stream)
        arrange_watch(command);
    command->flags |= command->watch && (session_settings.device_times || !(manner & POINTED))
                          ? 0
                          : COMMAND_UNWATCHED;
    if (command->call->recorded)
        command->site = site_of(command->call->caller);
}

void stream_command_begin(struct stream_command *command, struct call *call, CUstream stream,
                          unsigned manner)
{
    stream_command_find(command, call, stream);
    stream_command_arrange(command, manner);
}

void stream_command_record(const struct stream_command *command, enum command_kind kind)
{
    if (command->probed)
        probed_describe_other(command->probed, kind);
    if (!command->call->recorded)
        return;

    struct command_event event = {COMMAND_FIELDS_OF(command), .kind = kind};

    RECORD_COMMAND(command, command->call->start, &event);
}

static __attribute__((noinline)) void copy_at(const struct stream_command *command,
                                              enum moment when)
{
    struct stream *stream = command->stream;
    struct snapshot *values = when == MOMENT_BEFORE ? command->before : command->after;
    bool reads = values || (command->inspection && command->inspection->verdict == SNAPSHOT_TAKEN);
    struct cuda_watch *overhead =
        reads && PEEK(stream->context->tracker.is_read) &&
                stream_make_room(stream, WATCH_EVENTS, patience_of_session())
            ? overhead_begin(stream, command->id)
            : NULL;

    copies_take(stream, values, command->id, patience_of_session());
    if (command->inspection)
        copies_inspect(stream, command->inspection, when);
    /* The inputs are then in the trace even if this is the launch that faults. */
    if (when == MOMENT_BEFORE &&
        (command->synchronise || (recorder_capture_flags() & ARENA_HOLDS_LAUNCHES)))
        stream_drain(stream, FOR_LONG);
    overhead_end(stream, overhead);
}

static ALWAYS_INLINE void lead_in(struct stream_command *command)
{
    struct stream *stream = command->stream;

    if (command->before || command->inspection)
        copy_at(command, MOMENT_BEFORE);
    if (command->watch)
        command->watch->subject.timed =
            cu.cuEventRecord(command->watch->start, stream->handle) == CUDA_SUCCESS;
}

static ALWAYS_INLINE void lead_out(struct stream_command *command)
{
    struct stream *stream = command->stream;

    if (UNLIKELY(session_reads_back) && command->watch)
        tracker_enter(stream->context, command->watch);
    if (command->watch)
        watch_queue(stream, command->watch);
    if (command->manner & GATING)
        stream_note_gate(stream);
    if (command->after || command->inspection)
        copy_at(command, MOMENT_AFTER);
    command->watch = NULL;
    command->after = NULL;
    /*
     * The program may ask next whether the stream is idle, as it would be without flyrec's event.
     */
    if ((command->flags & COMMAND_BLOCKING) && stream->first)
        stream_drain(stream, FOR_A_MOMENT);
    if (command->synchronise && !stream_drain(stream, FOR_LONG))
        session_warn(
            (int64_t)command->id,
            "--sync has stopped waiting for this launch, which may be waiting for the program");
}

static ALWAYS_INLINE void sweep_now_and_then(struct context *context, uint64_t now)
{
    if (now < PEEK(context->swept) + SWEEP_EVERY_NS)
        return;
    POKE(context->swept, now);
    watches_sweep_all();
}

static ALWAYS_INLINE void end_command(struct stream_command *command)
{
    struct stream *stream = command->stream;

    if (command->after)
        snapshot_finish(command->after, false);
    while (command->inspection)
        command->inspection = inspection_leave(command->inspection);
    if (!stream)
        return;
    if (command->watch)
        watch_give_back(stream, command->watch);
    stream_lock_release(&stream->lock);
    if (command->flags & COMMAND_BLOCKING)
        watches_sweep_all();
    else
        sweep_now_and_then(stream->context,
                           command->call->recorded ? command->call->start : clock_now());
}

INLINE_ACROSS_FILES bool stream_command_run(struct stream_command *command)
{
    /* Another thread may have to use the stream before such a call can return. */
    bool unlocks = command->stream && (command->manner & MAY_BLOCK);

    if (command->stream)
        lead_in(command);
    if (unlocks)
        stream_lock_release(&command->stream->lock);

    bool succeeded = cuda_forward(command->call);

    if (unlocks && !stream_lock_take(&command->stream->lock)) {
        command->stream = NULL;
        /* Its end will not be seen, and it must not look like a hang. */
        if (command->watch && command->call->recorded)
            record_command_end(&(struct complete_event){.command = command->id}, clock_now());
    }
    if (UNLIKELY(command->probed) &&
        probed_announce(command->probed, command->call, command->id, command->flags,
                        command->stream && command->watch))
        command->watch->subject.probed = command->probed;
    if (command->stream && succeeded)
        lead_out(command);
    end_command(command);
    return succeeded;
}
