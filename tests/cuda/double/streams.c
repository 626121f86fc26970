// SPDX-License-Identifier: MIT
/* Streams, events, captures, and the running of work. */
#include "double.h"

#include <stdio.h>
#include <time.h>

#define QUEUE_DEPTH 1024
#define CLOCK_OFFSET_NS 123456789012345 /* the device has a clock of its own */

struct CUevent_st {
    CUcontext context;
    unsigned generation;
    uint64_t recorded, reached, ns;
    CUgraph capture;
    CUgraphNode node;
    bool is_untimed;
};

static CUstream streams;
static uint64_t pretended; /* ns */
static __thread CUstreamCaptureMode thread_mode;

static uint64_t device_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec + CLOCK_OFFSET_NS;
}

/* Most calls search the list, so it drops the streams that are done with. None is ever freed. */
static CUstream new_stream(unsigned flags)
{
    for (CUstream *link = &streams; *link;)
        if ((*link)->destroyed && !(*link)->first && !(*link)->capture)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    return streams = NEW(struct CUstream_st, streams, current, current->generation, flags);
}

CUresult find_stream(CUstream *stream)
{
    static __thread CUstream own;

    if (*stream > CU_STREAM_PER_THREAD)
        return (*stream)->destroyed || (*stream)->generation != (*stream)->context->generation
                   ? CUDA_ERROR_INVALID_HANDLE
                   : CUDA_SUCCESS;
    DEMAND(current, INVALID_CONTEXT);

    CUstream *kept =
        *stream == CU_STREAM_PER_THREAD || (!*stream && in_twin) ? &own : &current->legacy;

    if (!*kept || (*kept)->context != current || (*kept)->generation != current->generation)
        *kept = new_stream(0);
    *stream = *kept;
    return CUDA_SUCCESS;
}

static bool have_order(CUstream a, CUstream b)
{
    return a != b && a->context == b->context &&
           !((a->flags | b->flags) & CU_STREAM_NON_BLOCKING) &&
           (a == a->context->legacy || b == b->context->legacy);
}

static bool spins(const struct work *work)
{
    const int *flag;

    return work->kind == KERNEL && strcmp(work->launch.function->symbol, "_Z4spinPVi") == 0 &&
           memcpy(&flag, work->launch.packed, sizeof flag) &&
           !__atomic_load_n(flag, __ATOMIC_RELAXED);
}

static bool can_run(CUstream stream)
{
    const struct work *work = stream->first;
    long blocked_queues = 0;

    for (CUstream other = streams; other; other = other->next) {
        if (!other->first || other->first->order >= work->order ||
            other->context->device != stream->context->device)
            continue;
        if (have_order(stream, other))
            return false;
        blocked_queues +=
            other->first->next && other->first->next->order < work->order && spins(other->first);
    }
    if (spins(work) ||
        (blocked_queues && blocked_queues >= setting("CUDA_DEVICE_MAX_CONNECTIONS", 8)))
        return false;
    if (work->kind == WAIT_VALUE)
        return __atomic_load_n((const unsigned *)(const void *)work->from, __ATOMIC_RELAXED) >=
               work->value;
    return work->kind != WAIT || work->event->reached >= work->recording;
}

static void drop_first(CUstream stream)
{
    struct work *work = stream->first;

    stream->first = work->next;
    stream->count--;
    free(work->staged);
    free(work);
}

/* What the work adds to the times of later events. */
static uint64_t pretended_ns(const struct work *work)
{
    static long copy_ms = -1, kernel_ms;

    if (copy_ms < 0) {
        copy_ms = setting("DOUBLE_COPY_MS", 0);
        kernel_ms = setting("DOUBLE_KERNEL_MS", 0);
    }
    return 1000000 * (uint64_t)(work->kind == COPY     ? copy_ms
                                : work->kind == KERNEL ? kernel_ms
                                                       : 0);
}

void pretend_ms(long ms)
{
    pretended += 1000000 * (uint64_t)ms;
}

static void perform(const struct work *work)
{
    if (work->kind == RECORD) {
        work->event->reached = work->recording;
        work->event->ns = device_ns() + pretended;
    } else if (work->kind == CALL) {
        work->function(work->to);
    } else if (work->kind <= FILL) {
        pretended += pretended_ns(work);
        run_on_device(work);
    }
}

/* Runs the oldest work that can run and was queued by then. */
static bool step(uint64_t queued_by)
{
    CUstream oldest = NULL;

    for (CUstream stream = streams; stream && !fault; stream = stream->next)
        if (stream->first && stream->first->queued_ns <= queued_by &&
            (!oldest || stream->first->order < oldest->first->order) && can_run(stream))
            oldest = stream;
    if (!oldest)
        return false;

    perform(oldest->first);
    drop_first(oldest);
    return true;
}

#define WAIT_UNTIL(condition)      \
    while (!fault && !(condition)) \
        if (!step(UINT64_MAX))     \
    rest()

static uint64_t latency_ns(void)
{
    static long us = -1;

    us = us < 0 ? setting("DOUBLE_LATENCY_US", 200) : us;
    return 1000 * (uint64_t)us;
}

static void run_old_work(void)
{
    for (uint64_t queued_by = device_ns() - latency_ns(); step(queued_by);)
        continue;
}

CUresult finish_stream(CUstream stream)
{
    WAIT_UNTIL(!stream->first);
    return fault;
}

CUresult finish_all(void)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (!current || stream->context->device == current->device)
            TRY(finish_stream(stream));
    return CUDA_SUCCESS;
}

void drop_all_work(CUdevice device)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        while (stream->first && stream->context->device == device)
            drop_first(stream);
}

static CUresult spoil(CUgraph capture, CUresult error)
{
    if (capture)
        capture->spoilt = true;
    return capture ? error : CUDA_SUCCESS;
}

CUresult check_not_capturing(void)
{
    for (CUstream stream = streams; stream && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
         stream = stream->next)
        if (stream->capture && stream->capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

/* The capture that forbids the use of a legacy stream. */
static CUgraph implicit_capture(CUstream stream)
{
    for (CUstream other = stream == stream->context->legacy ? streams : NULL; other;
         other = other->next)
        if (other->capture && have_order(stream, other))
            return other->capture;
    return NULL;
}

static void log_entry(const struct work *work)
{
    static const char *path;

    if (!path)
        path = getenv("DOUBLE_STREAM_LOG");
    path = path ? path : "";

    FILE *log = *path ? fopen(path, "ae") : NULL;

    if (!log)
        return;
    fputc(work->kind == KERNEL      ? 'K'
          : work->kind != RECORD    ? '.'
          : work->event->is_untimed ? 'U'
                                    : 'T',
          log);
    fclose(log);
}

CUresult submit(CUstream stream, const struct work *work)
{
    static const CUgraphNodeType types[] = {
        CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY,
        CU_GRAPH_NODE_TYPE_MEMSET, [CALL] = CU_GRAPH_NODE_TYPE_HOST};
    static uint64_t order;

    TRY(spoil(implicit_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
    if (stream->capture) {
        DEMAND(!stream->capture->spoilt, STREAM_CAPTURE_INVALIDATED);
        stream->last_node = add_node(stream->capture, stream->last_node, types[work->kind], work);
        return CUDA_SUCCESS;
    }

    struct work bound = *work;

    if (work->kind == KERNEL)
        TRY(bind_launch(&bound.launch, stream->context->device));
    log_entry(work);
    if (!latency_ns() && !stream->first && !streams->next &&
        (work->kind == RECORD || work->kind == KERNEL)) {
        perform(&bound);
        return CUDA_SUCCESS;
    }
    keep_parameters(&bound);
    if (work->kind == KERNEL)
        bound.staged = bound.launch.packed;
    WAIT_UNTIL(stream->count < QUEUE_DEPTH);

    struct work *queued = memcpy(must_allocate(sizeof bound), &bound, sizeof bound);

    queued->next = NULL;
    queued->order = ++order;
    queued->queued_ns = device_ns();
    *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->last = queued;
    stream->count++;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    ENTER();
    DEMAND(current, INVALID_CONTEXT);
    *phStream = new_stream(Flags);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream hStream)
{
    ENTER();
    TRY(find_stream(&hStream));
    hStream->destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    ENTER();
    TRY(find_stream(&hStream));
    *pctx = hStream->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream hStream, unsigned *flags)
{
    ENTER();
    TRY(find_stream(&hStream));
    *flags = hStream->flags;
    return CUDA_SUCCESS;
}

static CUresult check_can_wait(CUstream *stream)
{
    TRY(find_stream(stream));
    TRY(spoil((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
    TRY(spoil(implicit_capture(*stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
    return check_not_capturing();
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    ENTER();
    TRY(check_can_wait(&hStream));
    return finish_stream(hStream);
}

CUresult cuStreamQuery(CUstream hStream)
{
    ENTER();
    TRY(check_can_wait(&hStream));
    run_old_work();
    return fault ? fault : hStream->first ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags)
{
    ENTER();
    TRY(find_stream(&stream));
    return submit(stream,
                  &(struct work){.kind = WAIT_VALUE, .from = (const char *)addr, .value = value});
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    ENTER();
    TRY(find_stream(&hStream));
    return submit(hStream, &(struct work){.kind = CALL, .function = fn, .to = userData});
}

/* To use an event that has gone with its context is undefined. */
static void check_alive(CUevent event)
{
    if (event->generation != event->context->generation)
        abort();
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    ENTER();
    DEMAND(current, INVALID_CONTEXT);
    *phEvent = NEW(struct CUevent_st, current, current->generation,
                   .is_untimed = Flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent hEvent)
{
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    ENTER();
    check_alive(hEvent);
    TRY(find_stream(&hStream));
    DEMAND(hEvent->context == hStream->context, INVALID_HANDLE);
    hEvent->capture = hStream->capture;
    hEvent->node = hStream->last_node;
    return hStream->capture ? CUDA_SUCCESS
                            : submit(hStream, &(struct work){.kind = RECORD,
                                                             .event = hEvent,
                                                             .recording = ++hEvent->recorded});
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    ENTER();
    TRY(find_stream(&hStream));
    if (!hEvent->capture)
        return submit(hStream,
                      &(struct work){.kind = WAIT, .event = hEvent, .recording = hEvent->recorded});
    hStream->capture = hEvent->capture;
    hStream->last_node = hEvent->node;
    return CUDA_SUCCESS;
}

static CUresult check_event(CUevent event)
{
    check_alive(event);
    TRY(spoil(event->capture, CUDA_ERROR_CAPTURED_EVENT));
    return check_not_capturing();
}

CUresult cuEventQuery(CUevent hEvent)
{
    ENTER();
    TRY(check_event(hEvent));
    if (hEvent->reached < hEvent->recorded)
        run_old_work();
    return fault ? fault : hEvent->reached < hEvent->recorded ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    ENTER();
    TRY(check_event(hEvent));
    WAIT_UNTIL(hEvent->reached >= hEvent->recorded);
    return fault;
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    ENTER();
    TRY(check_event(hStart));
    TRY(check_event(hEnd));
    DEMAND(hStart->recorded && hEnd->recorded && hStart->context == hEnd->context, INVALID_HANDLE);
    DEMAND(!hStart->is_untimed && !hEnd->is_untimed, INVALID_HANDLE);
    DEMAND(hStart->reached == hStart->recorded && hEnd->reached == hEnd->recorded, NOT_READY);
    *pMilliseconds = (float)((double)(int64_t)(hEnd->ns - hStart->ns) / 1e6);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    return cuEventElapsedTime(pMilliseconds, hStart, hEnd);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode old = thread_mode;

    thread_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    ENTER();
    TRY(find_stream(&hStream));
    DEMAND(!implicit_capture(hStream), STREAM_CAPTURE_IMPLICIT);
    *captureStatus = !hStream->capture          ? CU_STREAM_CAPTURE_STATUS_NONE
                     : hStream->capture->spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   const CUgraphEdgeData **edgeData_out,
                                   size_t *numDependencies_out)
{
    ENTER();
    TRY(find_stream(&hStream));
    TRY(cuStreamIsCapturing(hStream, captureStatus_out));
    if (id_out)
        *id_out = (uintptr_t)hStream->capture;
    if (graph_out)
        *graph_out = hStream->capture;
    if (dependencies_out)
        *dependencies_out = &hStream->last_node;
    if (edgeData_out)
        *edgeData_out = NULL;
    if (numDependencies_out)
        *numDependencies_out = hStream->last_node != NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    ENTER();
    TRY(find_stream(&hStream));
    DEMAND(hStream != hStream->context->legacy, STREAM_CAPTURE_UNSUPPORTED);
    DEMAND(!hStream->capture, ILLEGAL_STATE);
    hStream->capture = NEW(struct CUgraph_st, .origin = hStream, .mode = mode);
    hStream->last_node = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    ENTER();
    TRY(find_stream(&hStream));

    CUgraph graph = hStream->capture;

    DEMAND(graph && graph->origin == hStream, STREAM_CAPTURE_UNMATCHED);
    for (CUstream stream = streams; stream; stream = stream->next)
        stream->capture = stream->capture == graph ? NULL : stream->capture;
    *phGraph = graph->spoilt ? NULL : graph;
    return graph->spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}
