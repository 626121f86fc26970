// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/waiting.h"

#include "inproc/tracer/command.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/overlap.h"
#include "inproc/tracer/cuda/queue_budget.h"

#include <sched.h>
#include <stdlib.h>

#define MIN_WAIT_NS NS_PER_MS
#define SHORT_NS (100 * NS_PER_MS)
#define LONG_NS (10 * NS_PER_SECOND)
#define POLL_NS (20 * NS_PER_MS)

/* The oldest watch in a wait's scope, which is held against reuse. */
struct oldest {
    struct cuda_watch *watch;
    uint64_t command;
    size_t busy_streams;
};

static void release(struct cuda_watch *watch)
{
    /* Relaxed, like the PEEK in watch_take(): only the count matters. */
    if (watch)
        __atomic_fetch_sub(&watch->waiters, 1, __ATOMIC_RELAXED);
}

static struct oldest find_oldest(struct context *context, const struct cuda_stream *only,
                                 uint64_t limit)
{
    struct oldest oldest = {NULL, limit, 0};

    streams_for_each (stream, context) {
        if (!PEEK(stream->first) || !stream_can_be_asked(stream))
            continue;
        oldest.busy_streams++;
        if ((only && stream != only) || !stream_lock_take(&stream->lock))
            continue;

        struct cuda_watch *watch = stream->first;

        while (watch && watch->subject.is_open)
            watch = watch->next;
        if (watch && watch->subject.command < oldest.command) {
            release(oldest.watch);
            oldest.watch = watch;
            oldest.command = oldest.watch->subject.command;
            __atomic_fetch_add(&oldest.watch->waiters, 1, __ATOMIC_RELAXED);
        }
        stream_lock_release(&stream->lock);
    }
    return oldest;
}

/* Blocking on one stream would hide the others' progress, so this polls while they make any. */
void wait_recording_ends(struct context *context, struct cuda_stream *stream, uint64_t limit)
{
    uint64_t progress = clock_now();
    CUresult status = CUDA_SUCCESS;
    bool polls = true;

    if (stream)
        overlap_close(stream);
    else
        overlap_close_all(context);
    while (status == CUDA_SUCCESS) {
        uint64_t ended = watches_sweep_all(), now = clock_now();
        struct oldest oldest = find_oldest(context, stream, limit);

        if (!oldest.watch)
            return;
        progress = ended ? now : progress;
        polls &= now - progress < POLL_NS;
        if (polls && oldest.busy_streams > 1) {
            sched_yield();
        } else {
            struct internal_calls calls = internal_calls_begin(context->handle);

            status = cu.cuEventSynchronize(oldest.watch->end);
            internal_calls_end(&calls);
        }
        release(oldest.watch);
    }
    watches_sweep_all();
}

/*
 * How long a stream may stall at `watch`. A time-out lowers the limit, since the program may do the
 * same in a loop. Long waits share one limit, and short waits have one for each kernel.
 */
static uint64_t *stall_limit_at(const struct cuda_watch *watch, enum wait_timeout timeout)
{
    static uint64_t long_ns = LONG_NS, short_ns = SHORT_NS;
    static struct table by_kernel;

    if (timeout != WAIT_SHORT)
        return &long_ns;

    uint64_t *of_kernel =
        table_claim(&by_kernel, (uintptr_t)watch->subject.signature, sizeof *of_kernel);

    if (of_kernel && !PEEK(*of_kernel))
        POKE(*of_kernel, SHORT_NS);
    return of_kernel ? of_kernel : &short_ns;
}

static bool has_timed_out(const struct cuda_watch *watch, enum wait_timeout timeout,
                          uint64_t waited_ns)
{
    if (waited_ns <= MIN_WAIT_NS)
        return false;
    /* XLA's delay kernel times out after about SHORT_NS, which spoils its measurement. */
    if (watch->subject.has_flag && timeout != WAIT_FULL && !session_settings.sync)
        return timeout == WAIT_SHORT || waited_ns > SHORT_NS / 2;

    uint64_t *limit = stall_limit_at(watch, timeout);

    if (waited_ns <= PEEK(*limit))
        return false;
    POKE(*limit, max_u64(PEEK(*limit) / 4, timeout == WAIT_SHORT ? MIN_WAIT_NS : SHORT_NS));
    return true;
}

bool stream_wait_for(struct cuda_stream *stream, uint64_t count, enum wait_timeout timeout)
{
    for (uint64_t progress = clock_now(), waited = 0;; pause_after(waited)) {
        /* The clock is read first, so that time without a processor is not taken for a stall. */
        uint64_t now = clock_now(), ended = stream->ended;

        watches_sweep_all();
        if (stream->ended >= count)
            return true;
        if (!stream_may_wait(stream))
            return false;
        if (stream->ended != ended)
            progress = now = clock_now();
        waited = now - progress;
        if (has_timed_out(stream->first, timeout, waited)) {
            POKE(stream->overdue, stream->ended + 1);
            return false;
        }
    }
}

bool stream_drain(struct cuda_stream *stream, enum wait_timeout timeout)
{
    if (!stream_may_wait(stream))
        watches_sweep(stream);

    struct cuda_watch *marker = stream_may_wait(stream) && stream_make_room(stream, 1, timeout)
                                    ? watch_take(stream, 1)
                                    : NULL;

    if (!marker)
        return PEEK(stream->context->has_faulted);
    marker->subject.command = recorder_next(COUNTER_COMMAND);
    watch_queue(stream, marker);
    return stream_wait_for(stream, stream->begun, timeout);
}

static bool any_can_end(const struct context *only)
{
    contexts_for_each (context)
        streams_for_each (stream, context)
            if ((!only || context == only) && PEEK(stream->first))
                return true;
    return false;
}

bool wait_until_idle(struct context *context, enum wait_timeout timeout)
{
    uint64_t limit = timeout == WAIT_LONG ? EXIT_LIMIT_NS : POLL_NS;
    uint64_t start = clock_now(), progress = start, now = start;

    overlap_close_all(context);
    while (now - progress < EXIT_IDLE_TIMEOUT_NS && now - start < limit) {
        uint64_t ended = watches_sweep_all();

        if (!any_can_end(context))
            return true;
        pause_after(now - progress);
        now = clock_now();
        progress = ended ? now : progress;
    }
    return false;
}

/* A signal handler may exit in the middle of a call. */
static void catch_up_at_exit(void)
{
    if (call_is_in_progress())
        return;
    call_context.real = (const void *)cu.cuEventQuery;
    wait_until_idle(NULL, WAIT_LONG);
    call_context.real = NULL;
}

/* The driver and the runtime have registered their handlers by now, so this one runs first. */
static void register_handler(void)
{
    atexit(catch_up_at_exit);
}

void wait_at_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_handler);
}
