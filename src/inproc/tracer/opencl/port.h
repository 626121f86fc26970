// SPDX-License-Identifier: MIT
/*
 * The memory that a twin's kernels write their records to on one device. It is the first of these
 * that the device can do and --sub-mode allows:
 *
 *   - the outlet itself, as a buffer on host memory, if a probe shows that the device writes there;
 *   - fine-grained SVM, with a relay; this comes first on a device that is no CPU, as only for that
 *     OpenCL promises that the host sees a running kernel's writes;
 *   - a buffer for each launch, which is read when that has ended.
 */
#pragma once
#include "inproc/recorder/relay.h"
#include "inproc/tracer/opencl/platform.h"
#include "inproc/tracer/opencl/twin.h"

#define PORT_MAX_BUFFERS 4

struct port_buffer {
    cl_mem handle;
    struct device_region mirror; /* only for a buffer of one launch */
    bool is_taken;
};

struct port {
    struct port *next;
    const struct device *device;
    struct device_buffer *device_buffer; /* NULL if the port does not work */
    enum transport transport;
    void *svm;
    struct relay *relay;
    cl_command_queue queue;
    struct port_buffer buffers[PORT_MAX_BUFFERS];
};

/* NULL, with the reason recorded, if there can be none. */
struct port *port_of(struct twin *twin, const struct device *device);

/* The memory for one launch; NULL if all of it is in use. */
struct port_buffer *port_take(struct twin *twin, struct port *port);

/* Once that launch has ended, and not in a callback: for DBUF, this reads its records. */
void port_give_back(struct twin *twin, struct port *port, struct port_buffer *buffer);

void ports_close(struct twin *twin);
