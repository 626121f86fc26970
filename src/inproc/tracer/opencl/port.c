// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/port.h"

#include "inproc/tracer/points.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_NS (10 * NS_PER_SECOND)
#define SPINNING_NS NS_PER_MS
#define PROBE_WORD 8 /* this and the next are unused in a region's header */

struct access {
    const struct twin *twin;
    const struct port *port;
    cl_mem buffer;
};

/* A running kernel may keep the device busy until the program acts. It takes over the event. */
static bool await(const struct access *access, cl_int status, cl_event *event)
{
    const struct route *route = access->twin->route;
    uint64_t start = clock_now();

    if (status != CL_SUCCESS)
        return false;
    REAL(route, clFlush)(access->port->queue);
    while (!REAL(route, clGetEventInfo)(*event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                        &status, NULL) &&
           status > CL_COMPLETE && clock_now() - start < PATIENCE_NS)
        if (clock_now() - start < SPINNING_NS)
            sched_yield();
        else
            usleep(200);
    REAL(route, clReleaseEvent)(*event);
    return status == CL_COMPLETE;
}

static bool copy(void *context, size_t offset, size_t bytes, void *host, bool to_device)
{
    const struct access *access = context;
    const struct route *route = access->twin->route;
    cl_command_queue queue = access->port->queue;
    cl_event event = NULL;

    return await(access,
                 to_device ? REAL(route, clEnqueueWriteBuffer)(queue, access->buffer, CL_FALSE,
                                                               offset, bytes, host, 0, NULL, &event)
                           : REAL(route, clEnqueueReadBuffer)(queue, access->buffer, CL_FALSE,
                                                              offset, bytes, host, 0, NULL, &event),
                 &event);
}

/* Twice, since a runtime that keeps a copy still takes the first contents from the host. */
static bool readback(const struct access *access)
{
    uint32_t *words = access->port->device_buffer->records.words + PROBE_WORD;

    for (uint32_t round = 1; round <= 2; round++) {
        cl_event event = NULL;

        words[0] = round;
        if (!await(access,
                   REAL(access->twin->route, clEnqueueCopyBuffer)(
                       access->port->queue, access->buffer, access->buffer,
                       PROBE_WORD * sizeof *words, (PROBE_WORD + 1) * sizeof *words, sizeof *words,
                       0, NULL, &event),
                   &event) ||
            words[1] != round)
            return false;
    }
    words[0] = 0;
    return true;
}

static bool open_on_device_buffer(const struct twin *twin, struct port *port)
{
    static pthread_mutex_t probing = PTHREAD_MUTEX_INITIALIZER;
    const struct device_region *region = &port->device_buffer->records;
    cl_mem buffer = REAL(twin->route, clCreateBuffer)(twin->context, CL_MEM_USE_HOST_PTR,
                                                      region_bytes(region), region->words, NULL);
    bool works = false;

    /* A probe that has passed leaves its second word at 2, and its first at 0. */
    if (buffer && lock_with_timeout(&probing)) {
        works = (region->words[PROBE_WORD] == 0 && region->words[PROBE_WORD + 1] == 2) ||
                readback(&(struct access){twin, port, buffer});
        pthread_mutex_unlock(&probing);
    }
    if (works)
        port->buffers[0].handle = buffer;
    else if (buffer)
        REAL(twin->route, clReleaseMemObject)(buffer);
    return works;
}

static bool open_on_svm(const struct twin *twin, struct port *port)
{
    const cl_device_svm_capabilities needed =
        CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS;
    struct device_region region = port->device_buffer->records;

    if ((port->device->svm & needed) != needed)
        return false;
    region.words = port->svm = REAL(twin->route, clSVMAlloc)(
        twin->context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS,
        region_bytes(&region), 0);
    if (!port->svm)
        return false;
    /* It may hold the records of an earlier twin. */
    memset(port->svm, 0, region_bytes(&region));
    port->relay = relay_start(port->device_buffer, region, false);
    return port->relay != NULL;
}

static bool open_live(const struct twin *twin, struct port *port)
{
    return port->device->is_cpu ? open_on_device_buffer(twin, port) || open_on_svm(twin, port)
                                : open_on_svm(twin, port) || open_on_device_buffer(twin, port);
}

static void open_port(const struct twin *twin, struct port *port)
{
    enum transport wanted = session_settings.transport;
    struct error error = {"no queue could be made for them"};

    port->queue =
        REAL(twin->route, clCreateCommandQueue)(twin->context, port->device->handle, 0, NULL);
    port->device_buffer =
        port->queue ? points_device_buffer(object_number(KIND_DEVICE, port->device->handle), &error)
                    : NULL;
    if (!port->device_buffer) {
        points_note_off(twin->hash, INSTRUMENTATION_FAILED, "%s", error.message);
        return;
    }
    port->transport =
        wanted != TRANSPORT_DBUF && open_live(twin, port) ? TRANSPORT_COMCH : TRANSPORT_DBUF;
    if (wanted == TRANSPORT_COMCH && port->transport != wanted) {
        points_note_off(twin->hash, INSTRUMENTATION_REFUSED,
                        "--sub-mode COMCH needs memory that the host sees while a kernel runs, and "
                        "this device has none; use DBUF");
        port->device_buffer = NULL;
        return;
    }
    points_note_on(twin->hash, port->transport);
}

struct port *port_of(struct twin *twin, const struct device *device)
{
    pthread_mutex_lock(&twin->lock);

    struct port *port = twin->ports;

    while (port && port->device != device)
        port = port->next;
    if (!port && (port = malloc(sizeof *port))) {
        *port = (struct port){twin->ports, device};
        twin->ports = port;
        open_port(twin, port);
    }
    pthread_mutex_unlock(&twin->lock);
    return port && port->device_buffer ? port : NULL;
}

/* A copy that was given up on may still come, so its mirror is never freed. */
static void abandon(const struct twin *twin, struct port_buffer *buffer)
{
    if (buffer->handle)
        REAL(twin->route, clReleaseMemObject)(buffer->handle);
    buffer->handle = NULL;
    buffer->mirror.words = NULL;
}

static bool furnish(const struct twin *twin, const struct port *port, struct port_buffer *buffer)
{
    size_t bytes = region_bytes(&port->device_buffer->records);

    buffer->mirror = port->device_buffer->records;
    buffer->handle =
        REAL(twin->route, clCreateBuffer)(twin->context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    buffer->mirror.words = buffer->handle ? calloc(1, bytes) : NULL;
    if (buffer->mirror.words &&
        copy(&(struct access){twin, port, buffer->handle}, 0, region_head_bytes(&buffer->mirror),
             buffer->mirror.words, true))
        return true;
    abandon(twin, buffer);
    return false;
}

static void mark_free(struct twin *twin, struct port_buffer *buffer)
{
    pthread_mutex_lock(&twin->lock);
    buffer->is_taken = false;
    pthread_mutex_unlock(&twin->lock);
}

struct port_buffer *port_take(struct twin *twin, struct port *port)
{
    struct port_buffer *buffer = NULL;

    if (port->transport == TRANSPORT_COMCH)
        return port->buffers;
    pthread_mutex_lock(&twin->lock);
    for (size_t i = 0; i < PORT_MAX_BUFFERS && !buffer; i++)
        if (!port->buffers[i].is_taken)
            (buffer = &port->buffers[i])->is_taken = true;
    pthread_mutex_unlock(&twin->lock);
    if (!buffer || buffer->handle || furnish(twin, port, buffer))
        return buffer;
    mark_free(twin, buffer);
    return NULL;
}

void port_give_back(struct twin *twin, struct port *port, struct port_buffer *buffer)
{
    if (port->transport == TRANSPORT_COMCH)
        return;
    if (!points_drain(port->device_buffer, &buffer->mirror, copy,
                      &(struct access){twin, port, buffer->handle})) {
        session_warn(OBJECT_NONE, "a launch's trace points could not be read from the device");
        abandon(twin, buffer);
    }
    mark_free(twin, buffer);
}

void ports_close(struct twin *twin)
{
    for (struct port *port; (port = twin->ports); free(port)) {
        twin->ports = port->next;
        if (port->relay)
            relay_stop(port->relay);
        if (port->svm)
            REAL(twin->route, clSVMFree)(twin->context, port->svm);
        for (size_t i = 0; i < PORT_MAX_BUFFERS; i++) {
            free(port->buffers[i].mirror.words);
            abandon(twin, &port->buffers[i]);
        }
        if (port->queue)
            REAL(twin->route, clReleaseCommandQueue)(port->queue);
    }
}
