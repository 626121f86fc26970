// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/queue_budget.h"

#include <stdlib.h>

#define QUEUES_VARIABLE "CUDA_DEVICE_MAX_CONNECTIONS"
#define DEFAULT_QUEUES 8
#define MOST_QUEUES 32

#define WAIT_NS (100 * NS_PER_MS) /* for a hardware queue */
#define BACKOFF_NS (30 * WAIT_NS) /* no more such waits for this long, after a time-out */

bool queues_may_be_shared;

static unsigned queue_count;

void queue_budget_note_stream(void)
{
    static unsigned created;

    if (!PEEK(queue_count)) {
        const char *text = getenv(QUEUES_VARIABLE);
        long count = text ? strtol(text, NULL, 10) : 0;

        POKE(queue_count,
             count > 0 ? (unsigned)min_u64((uint64_t)count, MOST_QUEUES) : DEFAULT_QUEUES);
    }
    /* Relaxed: it guards no data. The default stream needs a queue too. */
    if (__atomic_add_fetch(&created, 1, __ATOMIC_RELAXED) != PEEK(queue_count))
        return;
    POKE(queues_may_be_shared, true);
    if (PEEK(queue_count) == 1 && session_is_recording())
        session_warn(OBJECT_NONE,
                     "commands have no times and no values from here on: under " QUEUES_VARIABLE
                     "=1, flyrec's events in one stream could block another");
}

static bool is_crowded(const struct context *context)
{
    unsigned busy = 0;

    streams_for_each (stream, context)
        busy += PEEK(stream->first) != NULL;
    return busy + 1 >= PEEK(queue_count);
}

/*
 * An event waits for the kernel before it, and blocks the rest of its hardware queue. That may hold
 * another stream's kernel, which the first is waiting for: a deadlock.
 */
static bool may_occupy_a_queue(struct cuda_stream *stream)
{
    struct context *context = stream->context;

    if (PEEK(queue_count) == 1)
        return false;
    if (stream->first || !is_crowded(context))
        return true;
    for (uint64_t start = clock_now(), now;; pause_after(now - start)) {
        now = clock_now();
        watches_sweep_all();
        if (!is_crowded(context))
            return true;
        if (now - start > WAIT_NS)
            POKE(context->crowded_until, now + BACKOFF_NS);
        if (now < PEEK(context->crowded_until))
            return false;
    }
}

bool stream_wait_for_room(struct cuda_stream *stream, unsigned entries, enum wait_timeout timeout)
{
    if (PEEK(queues_may_be_shared) && !may_occupy_a_queue(stream))
        return false;
    if (stream->entries + entries > STREAM_SHARE)
        watches_sweep(stream);

    unsigned needed = stream->entries + entries;
    uint64_t count = stream->ended;

    for (const struct cuda_watch *watch = stream->first; watch && needed > STREAM_SHARE;
         watch = watch->next, count++)
        needed -= watch->entries;
    return needed <= STREAM_SHARE &&
           (count == stream->ended ||
            (stream_may_wait(stream) && stream_wait_for(stream, count, timeout)));
}
