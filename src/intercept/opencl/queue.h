// SPDX-License-Identifier: MIT
/* Command queues. flyrec turns profiling on in all of them, and keeps that from the program. */
#pragma once

#include "intercept/opencl/platform.h"
#include "intercept/opencl/watch.h"

#include <pthread.h>

#define QUEUE_MAX_PROPERTIES 32

struct queue {
    struct device *device;
    bool out_of_order;
    bool profiled;                                        /* by the program's own wish */
    bool forced;                                          /* profiled by flyrec's alone */
    cl_queue_properties properties[QUEUE_MAX_PROPERTIES]; /* the program's list */
    size_t properties_size;
    uint64_t gate; /* see events.h; under the session lock, like the next two */
    uint64_t gated_calls_begun, gated_calls_ended;
    pthread_mutex_t chaining; /* keeps other threads from between a command and its copies */
    struct watch_list watches;
};
