// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/watch.h"

#include "inproc/tracer/command.h"
#include "inproc/tracer/cuda/copies.h"
#include "inproc/tracer/cuda/fault.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/probes.h"

#include <stdlib.h>

/* The driver gives milliseconds as a float, which resolves 0.06 us at one second. */
#define ANCHOR_LIFETIME_NS 1000000000

#define MAX_SHARED_STARTS 63 /* in a row, since only a start event can become the anchor */
#define UNASKED_WHEN_IDLE 15

bool stream_can_be_asked(const struct cuda_stream *stream)
{
    return !(PEEK(stream->captures) && captures_are_open()) && !PEEK(stream->context->closers);
}

static __attribute__((noinline)) struct cuda_watch *new_watch(const struct cuda_stream *stream,
                                                              bool has_clock)
{
    struct cuda_watch *watch = calloc(1, sizeof *watch);
    struct internal_calls calls = internal_calls_begin(stream->context->handle);
    unsigned flags = (stream->context->sleeps ? CU_EVENT_BLOCKING_SYNC : 0) |
                     (has_clock ? 0 : CU_EVENT_DISABLE_TIMING);

    if (watch && ((has_clock && cu.cuEventCreate(&watch->start, 0) != CUDA_SUCCESS) ||
                  cu.cuEventCreate(&watch->end, flags) != CUDA_SUCCESS)) {
        free(watch);
        watch = NULL;
    }
    if (watch)
        watch->has_clock = has_clock;
    internal_calls_end(&calls);
    wait_at_exit();
    return watch;
}

INLINE_ACROSS_FILES struct cuda_watch *watch_take(struct cuda_stream *stream, unsigned entries)
{
    bool has_clock = entries == WATCH_EVENTS;
    struct cuda_watch *watch = stream->spare[has_clock];

    if (LIKELY(watch && !PEEK(watch->waiters)))
        stream->spare[has_clock] = watch->next;
    else if (!(watch = new_watch(stream, has_clock)))
        return NULL;
    clear_quickly(&watch->subject, sizeof watch->subject);
    watch->entries = entries;
    stream->entries += entries;
    return watch;
}

struct cuda_watch *watch_take_half(struct cuda_stream *stream)
{
    struct cuda_watch *watch = watch_take(stream, WATCH_EVENTS);

    if (watch) {
        watch->entries--;
        stream->entries--;
    }
    return watch;
}

void watch_give_back(struct cuda_stream *stream, struct cuda_watch *watch)
{
    stream->entries -= watch->entries;
    watch->next = stream->spare[watch->has_clock];
    stream->spare[watch->has_clock] = watch;
}

/* A query costs less than a timed event, but is wasted on a stream that is mostly idle. */
static __attribute__((noinline)) bool is_still_busy(struct cuda_stream *stream)
{
    struct internal_calls calls = internal_calls_begin(NULL);
    bool is_busy = cu.cuEventQuery(stream->last->end) == CUDA_ERROR_NOT_READY;

    internal_calls_end(&calls);
    stream->unasked = is_busy ? 0 : UNASKED_WHEN_IDLE;
    return is_busy;
}

INLINE_ACROSS_FILES void watch_begin_timing(struct cuda_stream *stream, struct cuda_watch *watch,
                                            bool may_share)
{
    if (UNLIKELY(watch->subject.overlaps)) {
        watch->subject.begins_chain =
            watch->subject.begins_chain &&
            cu.cuEventRecord(watch->start, stream->handle) == CUDA_SUCCESS;
        return;
    }
    if (stream->unasked) {
        stream->unasked--;
    } else if (may_share && stream->first && PEEK(stream->ends_with_event) &&
               stream->shared_starts < MAX_SHARED_STARTS && is_still_busy(stream)) {
        watch->subject.timed = watch->subject.shares_start = true;
        watch->entries--;
        stream->entries--;
        stream->shared_starts++;
        return;
    }
    stream->shared_starts = 0;
    watch->subject.timed =
        watch->has_clock && cu.cuEventRecord(watch->start, stream->handle) == CUDA_SUCCESS;
}

INLINE_ACROSS_FILES void watch_queue(struct cuda_stream *stream, struct cuda_watch *watch)
{
    bool is_open = watch->subject.is_open;
    CUresult status =
        UNLIKELY(is_open) ? CUDA_SUCCESS : cu.cuEventRecord(watch->end, stream->handle);

    POKE(stream->open_launches, is_open ? stream->open_launches + 1 : 0);
    watch->subject.timed &= status == CUDA_SUCCESS;
    watch->subject.ends_chain &= status == CUDA_SUCCESS;
    if (LIKELY(!is_open))
        POKE(stream->ends_with_event, watch->subject.timed && watch->subject.recorded);
    else if (stream->open_launches == 1)
        POKE(stream->ends_with_event, watch->subject.begins_chain);
    watch->next = NULL;
    if (stream->first)
        stream->last->next = watch;
    else
        POKE(stream->first, watch);
    stream->last = watch;
    stream->begun++;
    if (UNLIKELY(status != CUDA_SUCCESS) && status_is_fault(status))
        fault_record(stream->context, status);
}

static bool elapsed(CUevent from, CUevent to, int64_t *ns)
{
    float milliseconds = 0;
    bool known = cu.cuEventElapsedTime(&milliseconds, from, to) == CUDA_SUCCESS;

    *ns = (int64_t)((double)milliseconds * NS_PER_MS);
    return known;
}

/* Swaps the watch's start event with the context's anchor, from which device times are counted. */
static void move_anchor(struct context *context, struct cuda_watch *watch, uint64_t ns)
{
    CUevent other = context->anchor;

    if (!other && cu.cuEventCreate(&other, 0) != CUDA_SUCCESS)
        return;
    context->anchor = watch->start;
    context->anchor_ns = ns;
    watch->start = other;
}

/* For a watch whose start is the end of the one before. */
static ALWAYS_INLINE bool find_shared_times(const struct cuda_stream *stream,
                                            const struct cuda_watch *watch,
                                            struct command_times *times)
{
    const struct context *context = stream->context;
    int64_t since_anchor;

    if (!stream->last_end_ns || !context->anchor ||
        !elapsed(context->anchor, watch->end, &since_anchor))
        return false;
    times->start = stream->last_end_ns;
    times->end = max_u64(context->anchor_ns + (uint64_t)since_anchor, times->start);
    return true;
}

static ALWAYS_INLINE bool find_own_times(struct context *context, struct cuda_watch *watch,
                                         CUevent end, struct command_times *times)
{
    int64_t since_anchor = 0, duration;

    if (!elapsed(watch->start, end, &duration) ||
        (context->anchor && !elapsed(context->anchor, watch->start, &since_anchor)))
        return false;
    times->start =
        context->anchor ? context->anchor_ns + (uint64_t)since_anchor : times->call_start;
    times->end = times->start + (uint64_t)(duration > 0 ? duration : 0);
    if (!context->anchor || since_anchor > ANCHOR_LIFETIME_NS)
        move_anchor(context, watch, times->start);
    return true;
}

/*
 * For a watch that begins a chain, whose rest has ended and now heads the stream. Records the
 * chain's time, unless the launch is alone in it: then the time is its own, and this returns
 * whether it is known.
 */
static __attribute__((noinline)) bool
time_chain(const struct cuda_stream *stream, struct cuda_watch *first, struct command_times *times)
{
    struct chain_event event = {.command = first->subject.command, .launches = 1};
    struct context *context = stream->context;
    const struct cuda_watch *last = stream->first;

    for (; last && last->subject.is_open; last = last->next)
        event.launches++;
    if (!last || !last->subject.ends_chain || !find_own_times(context, first, last->end, times))
        return false;
    event.launches += last->subject.launches;
    if (event.launches == 1)
        return true;
    device_clock_convert(&context->clock, times);
    event.device_ns = times->end - times->start;
    event.age_ns = times->seen - min_u64(times->end, times->seen);
    record_event(&chain_schema, times->seen, &event);
    return false;
}

/* Returns the command's time on the device, or 0. Needs the context's lock. */
static ALWAYS_INLINE uint64_t record_completion(struct cuda_stream *stream,
                                                struct cuda_watch *watch, CUresult status,
                                                uint64_t seen)
{
    const struct cuda_watch_subject *subject = &watch->subject;
    struct command_times times = {.call_start = subject->call_start,
                                  .seen = max_u64(seen, subject->call_start)};
    struct complete_event event = {.command = subject->command,
                                   .signature = subject->signature ? subject->signature->id : 0,
                                   .status = (int16_t)status,
                                   .bystander = subject->bystander};

    event.timed =
        status == CUDA_SUCCESS && subject->timed &&
        (subject->shares_start ? find_shared_times(stream, watch, &times)
                               : find_own_times(stream->context, watch, watch->end, &times));
    /* The rare cases get copies, so that `times` and `event` can stay in registers. */
    if (UNLIKELY(subject->begins_chain) && status == CUDA_SUCCESS) {
        struct command_times of_chain = times;

        event.timed = time_chain(stream, watch, &of_chain);
        times = of_chain;
    }
    stream->last_end_ns = event.timed ? times.end : 0;
    if (event.timed) {
        device_clock_convert(&stream->context->clock, &times);
        event.device_ns = times.end - times.start;
        event.age_ns = times.seen - min_u64(times.end, times.seen);
    }
    if (LIKELY(subject->recorded))
        record_command_end(&event, times.seen);
    if (UNLIKELY(subject->probed)) {
        struct complete_event copy = event;

        probed_end(subject->probed, &copy, times.seen);
    }
    return event.device_ns;
}

static struct cuda_watch *take_first(struct cuda_stream *stream)
{
    struct cuda_watch *watch = stream->first;

    POKE(stream->first, watch->next);
    POKE(stream->ended, stream->ended + 1);
    watch_give_back(stream, watch);
    return watch;
}

/* Needs the context's lock, and lets go of it while it works on a snapshot. */
static __attribute__((noinline)) void settle(struct cuda_stream *stream, struct cuda_watch *watch,
                                             CUresult status, uint64_t device_ns)
{
    const struct cuda_watch_subject *subject = &watch->subject;
    struct context *context = stream->context;
    uint64_t host_ns = 0;
    int64_t ns;

    if (status == CUDA_SUCCESS && subject->timed && !subject->recorded && !subject->probed &&
        elapsed(watch->start, watch->end, &ns) && ns > 0)
        device_ns = (uint64_t)ns;
    if (subject->snapshot) {
        uint64_t start = clock_now();

        pthread_mutex_unlock(&context->lock);
        copies_finish(context, subject->snapshot, subject->staged, status == CUDA_SUCCESS);
        pthread_mutex_lock(&context->lock);
        host_ns = clock_now() - start;
    }
    account_settle(stream, watch, device_ns, host_ns);
}

/* Ends the stream's first `count` watches. Needs the stream's lock. */
static void end_watches(struct cuda_stream *stream, uint64_t count, CUresult status)
{
    struct context *context = stream->context;
    uint64_t seen = clock_now();

    pthread_mutex_lock(&context->lock);
    while (count-- && stream->first) {
        struct cuda_watch *watch = take_first(stream);
        uint64_t device_ns = watch->subject.recorded || watch->subject.probed
                                 ? record_completion(stream, watch, status, seen)
                                 : 0;

        if (UNLIKELY(watch->subject.callback))
            watch->subject.callback->at_end(watch->subject.callback);
        if (UNLIKELY(watch->subject.ticket)) {
            settle(stream, watch, status, device_ns);
            seen = clock_now();
        }
    }
    pthread_mutex_unlock(&context->lock);
}

void watches_abandon(struct cuda_stream *stream, CUresult status)
{
    for (struct cuda_watch *watch = stream->first; watch && !status; watch = watch->next) {
        if (session_scoreboard && watch->subject.recorded)
            in_flight_remove(watch->subject.command);
        watch->subject.recorded = false;
    }
    end_watches(stream, stream->begun - stream->ended,
                status ? status : CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

/* A stream runs in order, so a query of its last event usually answers for all. */
static uint64_t count_ended(const struct cuda_stream *stream, CUresult *status)
{
    uint64_t count = 0, position = 0;

    if (!stream->last->subject.is_open &&
        (*status = cu.cuEventQuery(stream->last->end)) == CUDA_SUCCESS)
        return stream->begun - stream->ended;
    for (const struct cuda_watch *watch = stream->first; watch && watch->next;
         watch = watch->next) {
        position++;
        if (watch->subject.is_open)
            continue;
        if (cu.cuEventQuery(watch->end) != CUDA_SUCCESS)
            break;
        count = position;
    }
    return count;
}

uint64_t watches_sweep(struct cuda_stream *stream)
{
    CUresult status = CUDA_SUCCESS;
    uint64_t count = 0;

    if (!PEEK(stream->first) || !stream_lock_try(&stream->lock))
        return 0;
    if (stream->first && stream_can_be_asked(stream)) {
        struct internal_calls calls = internal_calls_begin(stream->context->handle);

        count = count_ended(stream, &status);
        if (count)
            end_watches(stream, count, CUDA_SUCCESS);
        internal_calls_end(&calls);
    }
    if (status_is_fault(status))
        fault_record(stream->context, status);
    /* Any other error means that the driver has shut down, which is not the commands' failure. */
    if (status_is_failure(&cuda_api, status))
        watches_abandon(stream, status_is_fault(status) ? status : CUDA_SUCCESS);
    stream_lock_release(&stream->lock);
    return count;
}

uint64_t watches_sweep_all(void)
{
    uint64_t count = 0;

    contexts_for_each (context)
        streams_for_each (stream, context)
            count += watches_sweep(stream);
    return count;
}

void watches_forget(struct context *context)
{
    streams_for_each (stream, context) {
        if (!stream_lock_take(&stream->lock))
            continue;
        for (struct cuda_watch *watch = stream->first; watch; watch = watch->next)
            watch->subject.staged = NULL;
        watches_abandon(stream, CUDA_SUCCESS);
        for (size_t kind = 0; kind < COUNT_OF(stream->spare); kind++) {
            for (struct cuda_watch *watch; (watch = stream->spare[kind]);) {
                stream->spare[kind] = watch->next;
                if (!PEEK(watch->waiters))
                    free(watch);
            }
        }
        stream_lock_release(&stream->lock);
    }
}
