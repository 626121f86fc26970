// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/releases.h"

#include "inproc/tracer/cuda/own.h"
#include "inproc/tracer/cuda/waiting.h"

#include <stdlib.h>

struct addresses {
    uintptr_t start, end;
};

#define EVERYWHERE ((struct addresses){.start = 0, .end = UINTPTR_MAX})
#define NOWHERE ((struct addresses){0})

struct put_off {
    struct put_off *next;
    struct addresses range;
    struct context *context; /* of the reads */
    const struct function *function;
    void *real;
    uint64_t arguments[2];
};

/* In the order of their calls, under the session lock. */
static struct put_off *calls_put_off;

static struct addresses addresses_of(const void *start, uint64_t bytes)
{
    return (struct addresses){.start = (uintptr_t)start, .end = (uintptr_t)start + bytes};
}

static bool overlap(struct addresses a, struct addresses b)
{
    return a.start < b.end && b.start < a.end;
}

static bool reads(const struct snapshot *snapshot, struct addresses range)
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
static uint64_t last_reader(const struct stream *stream, struct addresses range)
{
    uint64_t position = stream->ended, last = 0;

    for (const struct cuda_watch *watch = stream->first; watch; watch = watch->next) {
        position++;
        last = reads(watch->subject.snapshot, range) ? position : last;
    }
    return last;
}

/* Returns a context in which reads are still pending, or NULL. `in_order` may be NULL. */
static struct context *await(struct addresses range, const struct stream *in_order)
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

            if (last && !stream_wait_for(stream, last, TO_THE_LIMIT))
                stuck = context;
            stream_lock_release(&stream->lock);
        }
    return stuck;
}

void reads_await(const void *start, uint64_t bytes)
{
    if (session_reads_back)
        await(addresses_of(start, bytes), NULL);
}

/* Of a call that was put off for a part of the range, or NULL. */
static struct context *context_of_earlier(struct addresses range)
{
    struct context *context = NULL;

    session_lock();
    for (const struct put_off *call = calls_put_off; call; call = call->next)
        context = overlap(call->range, range) ? call->context : context;
    session_unlock();
    return context;
}

/* Returns whether it could. */
static bool put_off(struct call *call, struct addresses range, struct context *context)
{
    struct put_off *later = malloc(sizeof *later), **link = &calls_put_off;

    if (!later)
        return false;
    *later = (struct put_off){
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
    struct addresses range = addresses_of(start, bytes);
    struct context *stuck = session_reads_back ? context_of_earlier(range) : NULL;

    if (session_reads_back && !stuck)
        stuck = await(range, call->state->queue ? stream_of(call, call_queue(call)) : NULL);
    if (!stuck || !put_off(call, range, stuck))
        cuda_forward(call);
}

/* Takes out the first call that is of the context, or overlaps the range. May be NULL. */
static struct put_off *take_next(const struct context *context, struct addresses range)
{
    struct put_off **link = &calls_put_off;

    session_lock();
    while (*link && (*link)->context != context && !overlap((*link)->range, range))
        link = &(*link)->next;

    struct put_off *call = *link;

    if (call)
        *link = call->next;
    session_unlock();
    return call;
}

static void make_calls(const struct context *context, struct addresses range)
{
    for (struct put_off *call; session_reads_back && (call = take_next(context, range));
         free(call)) {
        struct own_calls calls = own_calls_begin(call->context->handle);

        await(call->range, NULL);
        /* Its stream may be gone by now. */
        if (call->function == &cuda_functions[CU_cuMemFreeAsync])
            cu.cuMemFree(call->range.start);
        else
            call->function->invoke(call->real, call->arguments);
        own_calls_end(&calls);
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

    if (!context || !wait_a_little(context, FOR_LONG))
        return false;
    releases_catch_up(context);
    return true;
}

void releases_forget(const struct context *context)
{
    for (struct put_off *call; (call = take_next(context, NOWHERE));)
        free(call);
}
