// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/waiting.h"

#include "inproc/tracer/command.h"
#include "inproc/tracer/cuda/own.h"
#include "inproc/tracer/cuda/room.h"

#include <sched.h>
#include <stdlib.h>

#define INSTANT_NS NS_PER_MS
#define MOMENT_NS (100 * NS_PER_MS)
#define LONG_NS (10 * NS_PER_SECOND)
#define RIVALRY_NS (20 * NS_PER_MS)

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

static struct oldest find_oldest(struct context *context, const struct stream *only, uint64_t limit)
{
    struct oldest oldest = {NULL, limit, 0};

    streams_for_each (stream, context) {
        if (!PEEK(stream->first) || !stream_can_be_asked(stream))
            continue;
        oldest.busy_streams++;
        if ((only && stream != only) || !stream_lock_take(&stream->lock))
            continue;
        if (stream->first && stream->first->subject.command < oldest.command) {
            release(oldest.watch);
            oldest.watch = stream->first;
            oldest.command = oldest.watch->subject.command;
            __atomic_fetch_add(&oldest.watch->waiters, 1, __ATOMIC_RELAXED);
        }
        stream_lock_release(&stream->lock);
    }
    return oldest;
}

/*
 * To block on one stream hides the progress of the others, so it first polls while they make any.
 */
void wait_along(struct context *context, struct stream *stream, uint64_t limit)
{
    uint64_t progress = clock_now();
    CUresult status = CUDA_SUCCESS;
    bool polls = true;

    while (status == CUDA_SUCCESS) {
        uint64_t ended = watches_sweep_all(), now = clock_now();
        struct oldest oldest = find_oldest(context, stream, limit);

        if (!oldest.watch)
            return;
        progress = ended ? now : progress;
        polls &= now - progress < RIVALRY_NS;
        if (polls && oldest.busy_streams > 1) {
            sched_yield();
        } else {
            struct own_calls calls = own_calls_begin(context->handle);

            status = cu.cuEventSynchronize(oldest.watch->end);
            own_calls_end(&calls);
        }
        release(oldest.watch);
    }
    watches_sweep_all();
}

/*
 * How long a stream may stand still at `watch`. Each wait in vain shortens the next, since the
 * program may do the same in a loop: a long wait shortens all, and a short one those for its
 * kernel.
 */
static uint64_t *patience_at(const struct cuda_watch *watch, enum patience patience)
{
    static uint64_t long_ns = LONG_NS, moment_ns = MOMENT_NS;
    static struct table by_kernel;

    if (patience != FOR_A_MOMENT)
        return &long_ns;

    uint64_t *of_kernel =
        table_claim(&by_kernel, (uintptr_t)watch->subject.signature, sizeof *of_kernel);

    if (of_kernel && !PEEK(*of_kernel))
        POKE(*of_kernel, MOMENT_NS);
    return of_kernel ? of_kernel : &moment_ns;
}

static bool has_waited_in_vain(const struct cuda_watch *watch, enum patience patience,
                               uint64_t waited_ns)
{
    if (waited_ns <= INSTANT_NS)
        return false;
    /* XLA's delay kernel gives up after a whole moment, and spoils a measurement then. */
    if (watch->subject.has_flag && patience != TO_THE_LIMIT && !session_settings.sync)
        return patience == FOR_A_MOMENT || waited_ns > MOMENT_NS / 2;

    uint64_t *limit = patience_at(watch, patience);

    if (waited_ns <= PEEK(*limit))
        return false;
    POKE(*limit, max_u64(PEEK(*limit) / 4, patience == FOR_A_MOMENT ? INSTANT_NS : MOMENT_NS));
    return true;
}

bool stream_wait_for(struct stream *stream, uint64_t count, enum patience patience)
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
        if (has_waited_in_vain(stream->first, patience, waited)) {
            POKE(stream->overdue, stream->ended + 1);
            return false;
        }
    }
}

bool stream_drain(struct stream *stream, enum patience patience)
{
    if (!stream_may_wait(stream))
        watches_sweep(stream);

    struct cuda_watch *marker = stream_may_wait(stream) && stream_make_room(stream, 1, patience)
                                    ? watch_take(stream, 1)
                                    : NULL;

    if (!marker)
        return PEEK(stream->context->has_faulted);
    marker->subject.command = recorder_next(COUNTER_COMMAND);
    watch_queue(stream, marker);
    return stream_wait_for(stream, stream->begun, patience);
}

static bool any_can_end(const struct context *only)
{
    contexts_for_each (context)
        streams_for_each (stream, context)
            if ((!only || context == only) && PEEK(stream->first))
                return true;
    return false;
}

bool wait_a_little(struct context *context, enum patience patience)
{
    uint64_t limit = patience == FOR_LONG ? EXIT_LIMIT_NS : RIVALRY_NS;
    uint64_t start = clock_now(), progress = start, now = start;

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
    wait_a_little(NULL, FOR_LONG);
    call_context.real = NULL;
}

/* By now the driver and the runtime have registered theirs, and so this one runs before them. */
static void register_handler(void)
{
    atexit(catch_up_at_exit);
}

void wait_at_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_handler);
}
