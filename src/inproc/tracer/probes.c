// SPDX-License-Identifier: MIT
#include "inproc/tracer/probes.h"

#include "inproc/tracer/call/call.h"
#include "inproc/tracer/transfer.h"

#include <stdlib.h>

FLYREC_SEMAPHORE_ volatile unsigned short flyrec_post_semaphore;
FLYREC_SEMAPHORE_ volatile unsigned short flyrec_execute_semaphore;
FLYREC_SEMAPHORE_ volatile unsigned short flyrec_poll_semaphore;

unsigned probes_pending;

static void drop(struct probed *probed)
{
    __atomic_sub_fetch(&probes_pending, 1, __ATOMIC_RELAXED);
    free(probed);
}

struct probed *probed_new(struct call *call, enum flyrec_api api)
{
    struct probed *probed = calloc(1, sizeof *probed);

    if (!probed)
        return NULL;
    __atomic_add_fetch(&probes_pending, 1, __ATOMIC_RELAXED);
    probed->request = (struct flyrec_request){.major = FLYREC_REQUEST_MAJOR,
                                              .minor = FLYREC_REQUEST_MINOR,
                                              .kind = FLYREC_COMMAND_OTHER,
                                              .size = sizeof probed->request,
                                              .elements = FLYREC_ABSENT,
                                              .bytes = FLYREC_ABSENT,
                                              .api = api,
                                              .buffer_count = FLYREC_ABSENT_32,
                                              .caller = (uintptr_t)call->caller};
    strncat(probed->request.function, call->function->name, sizeof probed->request.function - 1);
    if (!call->start)
        call->start = clock_now();
    probed->start = call->start;
    probed->frequency = FLYREC_ABSENT;
    return probed;
}

void probed_describe_launch(struct probed *probed, const char *kernel, uint64_t work_items)
{
    probed->request.kind = FLYREC_COMMAND_LAUNCH;
    probed->request.elements = work_items;
    probed->request.buffer_count = 0;
    strncat(probed->request.kernel, kernel, sizeof probed->request.kernel - 1);
}

static void add_side(struct probed *probed, const struct transfer_side *side)
{
    if (side->handle || side->memory || side->on_device)
        probed_add_buffer(probed, side->handle ? side->handle : side->address);
}

void probed_describe_transfer(struct probed *probed, const struct transfer_request *transfer)
{
    probed->request.kind = (uint16_t)kind_of_transfer(transfer->direction);
    probed->request.elements = probed->request.bytes =
        bytes_of_transfer(transfer->direction, transfer->bytes);
    probed->request.buffer_count = 0;
    add_side(probed, &transfer->source);
    add_side(probed, &transfer->target);
}

void probed_add_buffer(struct probed *probed, const void *handle)
{
    struct flyrec_request *request = &probed->request;

    if (handle && request->buffer_count++ < FLYREC_REQUEST_BUFFERS)
        request->buffers[request->buffer_count - 1] = (uintptr_t)handle;
}

void probed_describe_other(struct probed *probed, enum command_kind kind)
{
    if (kind != COMMAND_OTHER)
        probed->request.kind = (uint16_t)kind_of_command(kind);
}

/* This function and probed_end() are not inlined, so that each probe has one address. */
__attribute__((noinline)) bool probed_announce(struct probed *probed, const struct call *call,
                                               uint64_t id, uint16_t command_flags, bool is_watched)
{
    uint64_t context = probed->request.context, queue = probed->request.queue;

    if (call->status != 0) {
        drop(probed);
        return false;
    }
    probed->request.udata = id;
    probed->is_synchronous = command_flags & COMMAND_BLOCKING;
    if (!probed->is_synchronous)
        STAP_PROBE3(flyrec, post, context, queue, id);
    if (!is_watched)
        probed_end(probed, NULL, 0);
    return is_watched;
}

__attribute__((noinline)) void probed_end(struct probed *probed, const struct complete_event *end,
                                          uint64_t seen)
{
    const struct flyrec_request *request = &probed->request;
    const struct flyrec_result *result = &(struct flyrec_result){.status = end ? end->status : 0};
    struct flyrec_performance *performance = &(struct flyrec_performance)FLYREC_PERFORMANCE_INIT;
    uint64_t filter = FLYREC_FILTER(request->major, request->minor, request->kind);

    performance->frequency = probed->frequency;
    performance->elements = request->elements;
    performance->bytes = request->bytes;
    if (end)
        performance_set_times(performance, probed->start, end, seen);
    if (probed->is_synchronous) {
        FLYREC_PROBE_END_(flyrec, execute);
    } else {
        FLYREC_PROBE_END_(flyrec, poll);
    }
    drop(probed);
}
