// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/fault.h"

#include "inproc/tracer/cuda/watch.h"
#include "inproc/tracer/triggers/latches.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool status_is_fault(int32_t status)
{
    static const int32_t faults[] = {CUDA_ERROR_ECC_UNCORRECTABLE,
                                     CUDA_ERROR_NVLINK_UNCORRECTABLE,
                                     CUDA_ERROR_CONTAINED,
                                     CUDA_ERROR_ILLEGAL_ADDRESS,
                                     CUDA_ERROR_LAUNCH_TIMEOUT,
                                     CUDA_ERROR_ASSERT,
                                     CUDA_ERROR_HARDWARE_STACK_ERROR,
                                     CUDA_ERROR_ILLEGAL_INSTRUCTION,
                                     CUDA_ERROR_MISALIGNED_ADDRESS,
                                     CUDA_ERROR_INVALID_ADDRESS_SPACE,
                                     CUDA_ERROR_INVALID_PC,
                                     CUDA_ERROR_LAUNCH_FAILED,
                                     CUDA_ERROR_TENSOR_MEMORY_LEAK,
                                     CUDA_ERROR_MPS_CLIENT_TERMINATED,
                                     CUDA_ERROR_EXTERNAL_DEVICE};

    for (size_t i = 0; status_is_failure(&cuda_api, status) && i < COUNT_OF(faults); i++)
        if (faults[i] == status)
            return true;
    return false;
}

static void name_suspects(const struct cuda_stream *stream, FILE *names, struct fault_event *event)
{
    uint32_t *count = &event->suspects;

    for (const struct cuda_watch *watch = stream->first; watch; watch = watch->next) {
        const struct cuda_watch_subject *subject = &watch->subject;

        event->graphs += subject->launches && subject->is_graph;
        if (!subject->launches || ++*count > FAULT_MAX_NAMED || !names)
            continue;
        fputs(*count > 1 ? ", " : "", names);
        if (subject->signature)
            fprintf(names, "%" PRIu64 "@%s", subject->number, subject->signature->name);
        else
            fputs(subject->is_graph ? "a graph" : "a kernel without a name", names);
    }
}

void fault_attribute(CUresult status)
{
    struct context *only = NULL;
    size_t alive = 0;

    watches_sweep_all();
    contexts_for_each (context) {
        if (!PEEK(context->alive))
            continue;
        if (PEEK(context->has_faulted))
            return;
        only = context;
        alive++;
    }
    fault_record(alive == 1 ? only : context_current(), status);
}

void fault_record(struct context *context, CUresult status)
{
    /* Relaxed: the streams' locks guard the rest. */
    if (!context || __atomic_exchange_n(&context->has_faulted, true, __ATOMIC_RELAXED))
        return;

    struct fault_event event = {.status = status,
                                .unwatched = PEEK(context->has_unwatched_launches)};
    char *text = NULL;
    size_t size;
    FILE *names = open_memstream(&text, &size);

    streams_for_each (stream, context) {
        if (stream_lock_take(&stream->lock)) {
            name_suspects(stream, names, &event);
            stream_lock_release(&stream->lock);
        }
    }
    if (names)
        fclose(names);
    event.launches = string_span(text);

    uint64_t now = clock_now();

    record_event(&fault_schema, now, &event);
    if (session_scoreboard)
        latch_fault(&event, now);
    free(text);
    streams_for_each (stream, context) {
        if (!stream_lock_take(&stream->lock))
            continue;
        for (struct cuda_watch *watch = stream->first; watch; watch = watch->next)
            watch->subject.bystander =
                !watch->subject.launches || event.suspects > 1 || event.unwatched;
        watches_abandon(stream, status);
        stream_lock_release(&stream->lock);
    }
}
