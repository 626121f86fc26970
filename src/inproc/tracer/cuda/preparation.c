// SPDX-License-Identifier: MIT
/* The calls that set up a legacy launch: cuLaunch and cuLaunchGrid, from CUDA 3. */
#include "inproc/tracer/cuda/functions.h"

/* Makes the call, and returns the function's preparation; NULL if the call fails. */
static struct preparation *prepare(struct call *call)
{
    return cuda_forward(call) ? preparation_of(*(CUfunction *)call->args) : NULL;
}

void cuda_on_prepare_block(struct call *call)
{
    const struct cuFuncSetBlockShape_args *args = call->args;
    struct preparation *preparation = prepare(call);

    if (preparation)
        memcpy(preparation->block, (int[]){args->x, args->y, args->z}, sizeof preparation->block);
}

void cuda_on_prepare_shared(struct call *call)
{
    struct preparation *preparation = prepare(call);

    if (preparation)
        preparation->shared_bytes = ARGS(call, cuFuncSetSharedSize)->bytes;
}

static void set_parameter(struct call *call, int offset, const void *bytes, size_t size)
{
    struct preparation *preparation = prepare(call);

    if (preparation && bytes && offset >= 0 &&
        (size_t)offset + size <= sizeof preparation->parameters)
        memcpy(preparation->parameters + offset, bytes, size);
}

/* Also handles cuParamSetf, whose value has the same offset and size. */
void cuda_on_prepare_word(struct call *call)
{
    const struct cuParamSeti_args *args = call->args;

    set_parameter(call, args->offset, &args->value, sizeof args->value);
}

void cuda_on_prepare_bytes(struct call *call)
{
    const struct cuParamSetv_args *args = call->args;

    set_parameter(call, args->offset, args->ptr, args->numbytes);
}
