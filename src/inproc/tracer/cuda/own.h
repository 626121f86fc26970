// SPDX-License-Identifier: MIT
/* flyrec's own calls of the driver. They use its legacy default stream, and are not traced. */
#pragma once

#include "shared/api/cuda/calls.h"

#include <stdbool.h>

extern struct cuda_calls cu;

/*
 * Before any handler runs. `real` is any of the driver's functions. Returns the driver's handle
 * if this call had to open it, and otherwise NULL.
 */
void *own_calls_find(const void *real);

/*
 * A stream that captures, in any thread, makes most queries and waits illegal, and to make one
 * spoils the capture. Between these two they are allowed, and `context` is the thread's current
 * one.
 */
struct own_calls {
    CUstreamCaptureMode mode;
    bool exchanged, pushed;
};

struct own_calls own_calls_begin(CUcontext context);
void own_calls_end(struct own_calls *calls);
