// SPDX-License-Identifier: MIT
/*
 * A record sink is the memory that an instrumented program's kernels write to on one device. It is
 * the first of these that the device supports and --sub-mode allows:
 *
 *   - the device buffer itself, by CL_MEM_USE_HOST_PTR, if a test shows that writes arrive there;
 *   - fine-grained SVM, which a relay thread copies. Except on a CPU this is tried first, since
 *     only for SVM does OpenCL promise that the host sees a running kernel's writes;
 *   - a buffer for each launch, which is read when the launch has ended (DBUF).
 */
#pragma once
#include "inproc/recorder/relay.h"
#include "inproc/tracer/opencl/instrumented.h"

#define SINK_MAX_BUFFERS 4

struct sink_buffer {
    cl_mem handle;
    struct device_region mirror; /* the host's copy; only for DBUF */
    bool is_taken;
};

struct record_sink {
    struct record_sink *next;
    const struct device *device;
    struct device_buffer *device_buffer; /* NULL if the sink could not be opened */
    enum transport transport;
    void *svm;
    struct relay *relay;
    cl_command_queue queue;
    struct sink_buffer buffers[SINK_MAX_BUFFERS];
};

/* Finds or opens the device's sink. On failure, records the reason and returns NULL. */
struct record_sink *sink_of(struct instrumented_program *program, const struct device *device);

/* The buffer for one launch; NULL if all are in use. */
struct sink_buffer *sink_take_buffer(struct instrumented_program *program,
                                     struct record_sink *sink);

/* Call it when the launch has ended, but not in a callback. For DBUF, it reads the records. */
void sink_return_buffer(struct instrumented_program *program, struct record_sink *sink,
                        struct sink_buffer *buffer);

void sinks_close(struct instrumented_program *program);
