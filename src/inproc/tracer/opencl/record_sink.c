// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/record_sink.h"

#include "inproc/tracer/points.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define TIMEOUT_NS (10 * NS_PER_SECOND)
#define SPINNING_NS NS_PER_MS
#define TEST_WORD 8 /* words 8 and 9 of a region's header are unused */

struct sink_access {
    const struct instrumented_program *program;
    const struct record_sink *sink;
    cl_mem buffer;
};

/* Waits for the event and releases it. Times out, since a kernel may be waiting for the host. */
static bool await(const struct sink_access *access, cl_int status, cl_event *event)
{
    const struct route *route = access->program->route;
    uint64_t start = clock_now();

    if (status != CL_SUCCESS)
        return false;
    REAL(route, clFlush)(access->sink->queue);
    while (!REAL(route, clGetEventInfo)(*event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                        &status, NULL) &&
           status > CL_COMPLETE && clock_now() - start < TIMEOUT_NS)
        if (clock_now() - start < SPINNING_NS)
            sched_yield();
        else
            usleep(200);
    REAL(route, clReleaseEvent)(*event);
    return status == CL_COMPLETE;
}

static bool copy(void *context, size_t offset, size_t bytes, void *host, bool to_device)
{
    const struct sink_access *access = context;
    const struct route *route = access->program->route;
    cl_command_queue queue = access->sink->queue;
    cl_event event = NULL;

    return await(access,
                 to_device ? REAL(route, clEnqueueWriteBuffer)(queue, access->buffer, CL_FALSE,
                                                               offset, bytes, host, 0, NULL, &event)
                           : REAL(route, clEnqueueReadBuffer)(queue, access->buffer, CL_FALSE,
                                                              offset, bytes, host, 0, NULL, &event),
                 &event);
}

/* Tests twice, since a runtime that keeps its own copy still initialises that from the host. */
static bool device_writes_through(const struct sink_access *access)
{
    uint32_t *words = access->sink->device_buffer->records.words + TEST_WORD;

    for (uint32_t round = 1; round <= 2; round++) {
        cl_event event = NULL;

        words[0] = round;
        if (!await(access,
                   REAL(access->program->route, clEnqueueCopyBuffer)(
                       access->sink->queue, access->buffer, access->buffer,
                       TEST_WORD * sizeof *words, (TEST_WORD + 1) * sizeof *words, sizeof *words, 0,
                       NULL, &event),
                   &event) ||
            words[1] != round)
            return false;
    }
    words[0] = 0;
    return true;
}

static bool open_on_device_buffer(const struct instrumented_program *program,
                                  struct record_sink *sink)
{
    static pthread_mutex_t testing = PTHREAD_MUTEX_INITIALIZER;
    const struct device_region *region = &sink->device_buffer->records;
    cl_mem buffer = REAL(program->route, clCreateBuffer)(program->context, CL_MEM_USE_HOST_PTR,
                                                         region_bytes(region), region->words, NULL);
    bool works = false;

    /* A test that has passed earlier has left the first word at 0, and the second at 2. */
    if (buffer && lock_with_timeout(&testing)) {
        works = (region->words[TEST_WORD] == 0 && region->words[TEST_WORD + 1] == 2) ||
                device_writes_through(&(struct sink_access){program, sink, buffer});
        pthread_mutex_unlock(&testing);
    }
    if (works)
        sink->buffers[0].handle = buffer;
    else if (buffer)
        REAL(program->route, clReleaseMemObject)(buffer);
    return works;
}

static bool open_on_svm(const struct instrumented_program *program, struct record_sink *sink)
{
    const cl_device_svm_capabilities needed =
        CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS;
    struct device_region region = sink->device_buffer->records;

    if ((sink->device->svm & needed) != needed)
        return false;
    region.words = sink->svm = REAL(program->route, clSVMAlloc)(
        program->context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS,
        region_bytes(&region), 0);
    if (!sink->svm)
        return false;
    /* The memory may hold the records of an earlier instrumented program. */
    memset(sink->svm, 0, region_bytes(&region));
    sink->relay = relay_start(sink->device_buffer, region, false);
    return sink->relay != NULL;
}

static bool open_live(const struct instrumented_program *program, struct record_sink *sink)
{
    return sink->device->is_cpu
               ? open_on_device_buffer(program, sink) || open_on_svm(program, sink)
               : open_on_svm(program, sink) || open_on_device_buffer(program, sink);
}

static void open_sink(const struct instrumented_program *program, struct record_sink *sink)
{
    enum transport wanted = session_settings.transport;
    struct error error = {"no queue could be made for them"};

    sink->queue =
        REAL(program->route, clCreateCommandQueue)(program->context, sink->device->handle, 0, NULL);
    sink->device_buffer =
        sink->queue ? points_device_buffer(object_number(KIND_DEVICE, sink->device->handle), &error)
                    : NULL;
    if (!sink->device_buffer) {
        points_note_off(program->hash, INSTRUMENTATION_FAILED, "%s", error.message);
        return;
    }
    sink->transport =
        wanted != TRANSPORT_DBUF && open_live(program, sink) ? TRANSPORT_COMCH : TRANSPORT_DBUF;
    if (wanted == TRANSPORT_COMCH && sink->transport != wanted) {
        points_note_off(program->hash, INSTRUMENTATION_REFUSED,
                        "--sub-mode COMCH needs memory that the host sees while a kernel runs, and "
                        "this device has none; use DBUF");
        sink->device_buffer = NULL;
        return;
    }
    points_note_on(program->hash, sink->transport);
}

struct record_sink *sink_of(struct instrumented_program *program, const struct device *device)
{
    pthread_mutex_lock(&program->lock);

    struct record_sink *sink = program->sinks;

    while (sink && sink->device != device)
        sink = sink->next;
    if (!sink && (sink = malloc(sizeof *sink))) {
        *sink = (struct record_sink){.next = program->sinks, .device = device};
        program->sinks = sink;
        open_sink(program, sink);
    }
    pthread_mutex_unlock(&program->lock);
    return sink && sink->device_buffer ? sink : NULL;
}

/* Does not free the mirror, since a read that timed out may still write to it. */
static void abandon(const struct instrumented_program *program, struct sink_buffer *buffer)
{
    if (buffer->handle)
        REAL(program->route, clReleaseMemObject)(buffer->handle);
    buffer->handle = NULL;
    buffer->mirror.words = NULL;
}

static bool allocate_buffer(const struct instrumented_program *program,
                            const struct record_sink *sink, struct sink_buffer *buffer)
{
    size_t bytes = region_bytes(&sink->device_buffer->records);

    buffer->mirror = sink->device_buffer->records;
    buffer->handle = REAL(program->route, clCreateBuffer)(program->context, CL_MEM_READ_WRITE,
                                                          bytes, NULL, NULL);
    buffer->mirror.words = buffer->handle ? calloc(1, bytes) : NULL;
    if (buffer->mirror.words &&
        copy(&(struct sink_access){program, sink, buffer->handle}, 0,
             region_head_bytes(&buffer->mirror), buffer->mirror.words, true))
        return true;
    abandon(program, buffer);
    return false;
}

static void mark_free(struct instrumented_program *program, struct sink_buffer *buffer)
{
    pthread_mutex_lock(&program->lock);
    buffer->is_taken = false;
    pthread_mutex_unlock(&program->lock);
}

struct sink_buffer *sink_take_buffer(struct instrumented_program *program, struct record_sink *sink)
{
    struct sink_buffer *buffer = NULL;

    if (sink->transport == TRANSPORT_COMCH)
        return sink->buffers;
    pthread_mutex_lock(&program->lock);
    for (size_t i = 0; i < SINK_MAX_BUFFERS && !buffer; i++)
        if (!sink->buffers[i].is_taken)
            (buffer = &sink->buffers[i])->is_taken = true;
    pthread_mutex_unlock(&program->lock);
    if (!buffer || buffer->handle || allocate_buffer(program, sink, buffer))
        return buffer;
    mark_free(program, buffer);
    return NULL;
}

void sink_return_buffer(struct instrumented_program *program, struct record_sink *sink,
                        struct sink_buffer *buffer)
{
    if (sink->transport == TRANSPORT_COMCH)
        return;
    if (!points_drain(sink->device_buffer, &buffer->mirror, copy,
                      &(struct sink_access){program, sink, buffer->handle})) {
        session_warn(OBJECT_NONE, "a launch's trace points could not be read from the device");
        abandon(program, buffer);
    }
    mark_free(program, buffer);
}

void sinks_close(struct instrumented_program *program)
{
    for (struct record_sink *sink; (sink = program->sinks); free(sink)) {
        program->sinks = sink->next;
        if (sink->relay)
            relay_stop(sink->relay);
        if (sink->svm)
            REAL(program->route, clSVMFree)(program->context, sink->svm);
        for (size_t i = 0; i < SINK_MAX_BUFFERS; i++) {
            free(sink->buffers[i].mirror.words);
            abandon(program, &sink->buffers[i]);
        }
        if (sink->queue)
            REAL(program->route, clReleaseCommandQueue)(sink->queue);
    }
}
