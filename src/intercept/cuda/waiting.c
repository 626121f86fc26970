// SPDX-License-Identifier: MIT
#include "intercept/cuda/waiting.h"

#include "intercept/command.h"
#include "intercept/cuda/own.h"

#include <sched.h>
#include <stdlib.h>

#define MOMENT_NS (100 * NS_PER_MS)
#define LONG_NS (10 * NS_PER_SECOND)
#define RIVALRY_NS (20 * NS_PER_MS)

/* Between two looks, so that a wait grows by no more than a hundredth. */
static void pause_after(uint64_t waited_ns)
{
    if (waited_ns < RIVALRY_NS)
        sched_yield();
    else
        nanosleep(&(struct timespec){0, (long)min_u64(waited_ns / 128, NS_PER_MS)}, NULL);
}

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
        if ((only && stream != only) || !lock_patiently(&stream->lock))
            continue;
        if (stream->first && stream->first->subject.command < oldest.command) {
            release(oldest.watch);
            oldest.watch = stream->first;
            oldest.command = oldest.watch->subject.command;
            __atomic_fetch_add(&oldest.watch->waiters, 1, __ATOMIC_RELAXED);
        }
        pthread_mutex_unlock(&stream->lock);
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

bool stream_drain(struct stream *stream, enum patience patience)
{
    /* Each long wait in vain shortens the next, since the program may do the same in a loop. */
    static uint64_t long_ns = LONG_NS;
    uint64_t start = clock_now(), limit = patience == FOR_LONG ? PEEK(long_ns) : MOMENT_NS;

    if (!stream_may_wait(stream))
        watches_sweep(stream);

    struct cuda_watch *marker = stream_may_wait(stream) ? watch_take(stream) : NULL;

    if (!marker)
        return PEEK(stream->context->has_faulted);
    marker->subject.command = recorder_next(COUNTER_COMMAND);
    watch_queue(stream, marker);
    for (uint64_t waited = 0; watches_sweep_all(), stream->first; pause_after(waited)) {
        waited = clock_now() - start;
        if (waited > limit) {
            stream_note_gate(stream);
            if (patience == FOR_LONG)
                POKE(long_ns, max_u64(limit / 4, MOMENT_NS));
            return false;
        }
    }
    return true;
}

static bool any_can_end(const struct context *only)
{
    contexts_for_each (context)
        streams_for_each (stream, context)
            if ((!only || context == only) && PEEK(stream->first))
                return true;
    return false;
}

void wait_a_little(struct context *context, enum patience patience)
{
    uint64_t limit = patience == FOR_LONG ? EXIT_LIMIT_NS : RIVALRY_NS;
    uint64_t start = clock_now(), progress = start, now = start;

    while (now - progress < EXIT_PATIENCE_NS && now - start < limit) {
        uint64_t ended = watches_sweep_all();

        if (!any_can_end(context))
            return;
        pause_after(now - progress);
        now = clock_now();
        progress = ended ? now : progress;
    }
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
