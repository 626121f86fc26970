// SPDX-License-Identifier: MIT
/* flyrec's own calls of the driver. They use its legacy default stream, and are not traced. */
#pragma once

#include "shared/api/cuda/calls.h"

#include <stdbool.h>

extern struct cuda_calls cu;

/* NULL if the thread has none, or if the driver fails. */
static inline CUcontext current_context(void)
{
    CUcontext context = NULL;

    return cu.cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : NULL;
}

/*
 * Fills `cu`; call it before any handler runs. `real` is any of the driver's functions. Returns the
 * driver's handle if this call had to open it, and otherwise NULL.
 */
void *internal_calls_find(const void *real);

/*
 * While any thread captures a stream, most queries and waits are illegal and invalidate the
 * capture. Between begin and end they are allowed, and `context`, unless NULL, is current.
 */
struct internal_calls {
    CUstreamCaptureMode mode;
    bool exchanged, pushed;
};

struct internal_calls internal_calls_begin(CUcontext context);
void internal_calls_end(struct internal_calls *calls);
