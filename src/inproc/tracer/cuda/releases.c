// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/releases.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/waiting.h"

#include <stdlib.h>

struct address_range {
    uintptr_t start, end;
};

#define EVERYWHERE ((struct address_range){.start = 0, .end = UINTPTR_MAX})
#define NOWHERE ((struct address_range){0})

struct deferred_call {
    struct deferred_call *next;
    struct address_range range;
    struct context *context; /* of the reads */
    const struct function *function;
    void *real;
    uint64_t arguments[2];
};

/* In the order of their calls, under the session lock. */
static struct deferred_call *deferred_calls;

static struct address_range addresses_of(const void *start, uint64_t bytes)
{
    return (struct address_range){.start = (uintptr_t)start, .end = (uintptr_t)start + bytes};
}

static bool overlap(struct address_range a, struct address_range b)
{
    return a.start < b.end && b.start < a.end;
}

static bool reads(const struct snapshot *snapshot, struct address_range range)
{
    for (size_t i = 0; snapshot && i < snapshot->count; i++) {
        const struct readback *readback = &snapshot->readbacks[i];

        if (readback->result == SNAPSHOT_TAKEN &&
            overlap(addresses_of((const void *)readback->offset, readback->bytes), range))
            return true;
    }
    return false;
}

/* How many of the stream's watches must have ended before none reads the range. Needs its lock. */
static uint64_t last_reader(const struct cuda_stream *stream, struct address_range range)
{
    uint64_t position = stream->ended, last = 0;

    for (const struct cuda_watch *watch = stream->first; watch; watch = watch->next) {
        position++;
        last = reads(watch->subject.snapshot, range) ? position : last;
    }
    return last;
}

/* Waits for reads of the range, except in the stream `in_order`. Gives a stuck context or NULL. */
static struct context *await(struct address_range range, const struct cuda_stream *in_order)
{
    struct context *stuck = NULL;

    contexts_for_each (context)
        streams_for_each (stream, context) {
            if (stream == in_order || !PEEK(stream->first))
                continue;
            if (!stream_lock_take(&stream->lock)) {
                stuck = context;
                continue;
            }

            uint64_t last = last_reader(stream, range);

            if (last && !stream_wait_for(stream, last, WAIT_FULL))
                stuck = context;
            stream_lock_release(&stream->lock);
        }
    return stuck;
}

void reads_await(const void *start, uint64_t bytes)
{
    if (session_has_read_back)
        await(addresses_of(start, bytes), NULL);
}

/* The context of a deferred call that overlaps the range, or NULL. */
static struct context *context_of_earlier(struct address_range range)
{
    struct context *context = NULL;

    session_lock();
    for (const struct deferred_call *call = deferred_calls; call; call = call->next)
        context = overlap(call->range, range) ? call->context : context;
    session_unlock();
    return context;
}

/* Saves the call for later, and makes it seem to succeed. False without memory. */
static bool defer(struct call *call, struct address_range range, struct context *context)
{
    struct deferred_call *later = malloc(sizeof *later), **link = &deferred_calls;

    if (!later)
        return false;
    *later = (struct deferred_call){
        .range = range, .context = context, .function = call->function, .real = call->real};
    memcpy(later->arguments, call->args,
           call->function->parameter_count * sizeof later->arguments[0]);
    session_lock();
    while (*link)
        link = &(*link)->next;
    *link = later;
    session_unlock();
    call->status = CUDA_SUCCESS;
    call->result = CUDA_SUCCESS;
    return true;
}

void release_after_reads(struct call *call, const void *start, uint64_t bytes)
{
    struct address_range range = addresses_of(start, bytes);
    struct context *stuck = session_has_read_back ? context_of_earlier(range) : NULL;

    if (session_has_read_back && !stuck)
        stuck = await(range, call->state->queue ? stream_of(call, call_queue(call)) : NULL);
    if (!stuck || !defer(call, range, stuck))
        cuda_forward(call);
}

/* Unlinks the first deferred call that is of the context or overlaps the range; or gives NULL. */
static struct deferred_call *take_next(const struct context *context, struct address_range range)
{
    struct deferred_call **link = &deferred_calls;

    session_lock();
    while (*link && (*link)->context != context && !overlap((*link)->range, range))
        link = &(*link)->next;

    struct deferred_call *call = *link;

    if (call)
        *link = call->next;
    session_unlock();
    return call;
}

static void make_calls(const struct context *context, struct address_range range)
{
    for (struct deferred_call *call; session_has_read_back && (call = take_next(context, range));
         free(call)) {
        struct internal_calls calls = internal_calls_begin(call->context->handle);

        await(call->range, NULL);
        /* Its stream may be gone by now. */
        if (call->function == &cuda_functions[CU_cuMemFreeAsync])
            cu.cuMemFree(call->range.start);
        else
            call->function->invoke(call->real, call->arguments);
        internal_calls_end(&calls);
    }
}

void releases_complete(const void *start, uint64_t bytes)
{
    make_calls(NULL, addresses_of(start, bytes));
}

void releases_catch_up(const struct context *context)
{
    make_calls(context, NOWHERE);
}

bool releases_recover_memory(void)
{
    struct context *context = context_of_earlier(EVERYWHERE);

    if (!context || !wait_until_idle(context, WAIT_LONG))
        return false;
    releases_catch_up(context);
    return true;
}

void releases_forget(const struct context *context)
{
    for (struct deferred_call *call; (call = take_next(context, NOWHERE));)
        free(call);
}
