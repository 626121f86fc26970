// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/launch_limits.h"

#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/routes.h"

#include <inttypes.h>

/* These have the values of cuda.h. The attributes for Y and Z follow each one for X. */
enum {
    DEVICE_MAX_THREADS_PER_BLOCK = 1,
    DEVICE_MAX_BLOCK_DIM_X = 2,
    DEVICE_MAX_GRID_DIM_X = 5,
    DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    FUNCTION_MAX_THREADS_PER_BLOCK = 0,
    FUNCTION_SHARED_SIZE_BYTES = 1,
    FUNCTION_NUM_REGS = 4,
};

struct refused_grid {
    int64_t command;
    const char *name;
    const struct launch_shape *shape;
    CUdevice device;
    CUfunction function; /* NULL if the driver may not be asked about it */
};

/* Both return 0 if the driver does not say. */
static uint64_t of_device(const struct refused_grid *launch, CUdevice_attribute attribute)
{
    int value = 0;

    return cu.cuDeviceGetAttribute(&value, attribute, launch->device) == CUDA_SUCCESS && value > 0
               ? (uint64_t)value
               : 0;
}

static uint64_t of_function(const struct refused_grid *launch, CUfunction_attribute attribute)
{
    cuFuncGetAttribute_real *ask = cuda_route_link(CU_cuFuncGetAttribute, 0);
    int value = 0;

    return ask && launch->function && ask(&value, attribute, launch->function) == CUDA_SUCCESS &&
                   value > 0
               ? (uint64_t)value
               : 0;
}

/* Each of these returns whether the launch breaks its rule, and has then said so. */

static bool breaks_axis(const struct refused_grid *launch, const char *what,
                        const uint32_t sizes[3], CUdevice_attribute of_x)
{
    for (unsigned axis = 0; axis < 3; axis++) {
        uint64_t most = of_device(launch, of_x + axis);

        if (!sizes[axis])
            session_warn(launch->command, "%s.%c is 0, and must be at least 1", what, "xyz"[axis]);
        else if (most && sizes[axis] > most)
            session_warn(launch->command,
                         "%s.%c is %" PRIu32 ", over the device's limit of %" PRIu64, what,
                         "xyz"[axis], sizes[axis], most);
        else
            continue;
        return true;
    }
    return false;
}

static bool breaks_thread_limit(const struct refused_grid *launch)
{
    const uint32_t *block = launch->shape->block;
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    uint64_t devices = of_device(launch, DEVICE_MAX_THREADS_PER_BLOCK),
             kernels = of_function(launch, FUNCTION_MAX_THREADS_PER_BLOCK);

    if (devices && threads > devices)
        session_warn(launch->command,
                     "a block of %" PRIu64 " threads is over the device's limit of %" PRIu64,
                     threads, devices);
    else if (kernels && threads > kernels)
        session_warn(launch->command,
                     "a block of %" PRIu64 " threads is over the limit of %" PRIu64
                     " that %s has from its launch bounds or its %" PRIu64 " registers",
                     threads, kernels, launch->name, of_function(launch, FUNCTION_NUM_REGS));
    else
        return false;
    return true;
}

static bool breaks_shared_limit(const struct refused_grid *launch)
{
    uint64_t dynamic = launch->shape->shared_bytes,
             fixed = of_function(launch, FUNCTION_SHARED_SIZE_BYTES);
    uint64_t devices = of_device(launch, DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
             kernels = of_function(launch, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);

    if (devices && dynamic + fixed > devices)
        session_warn(launch->command,
                     "%" PRIu64 " bytes of dynamic shared memory and %" PRIu64
                     " of static are over the device's limit of %" PRIu64 " for a block",
                     dynamic, fixed, devices);
    else if (kernels && dynamic > kernels)
        session_warn(launch->command,
                     "%" PRIu64 " bytes of dynamic shared memory are over the limit of %" PRIu64
                     " for %s; raise its CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
                     dynamic, kernels, launch->name);
    else
        return false;
    return true;
}

static void explain_clusters(const struct refused_grid *launch)
{
    const struct launch_shape *shape = launch->shape;

    for (unsigned axis = 0; axis < 3; axis++)
        if (shape->cluster[axis] && shape->grid[axis] % shape->cluster[axis])
            session_warn(launch->command,
                         "gridDim.%c is %" PRIu32
                         ", which is no multiple of the cluster's %" PRIu32,
                         "xyz"[axis], shape -> grid[axis], shape -> cluster[axis]);
}

/* The CUfunction behind a handle that may be a CUkernel. */
static CUfunction function_behind(CUfunction handle)
{
    const struct device_function *known = cuda_live_state(KIND_KERNEL, handle);

    if (!known || (known->is_kernel && cu.cuKernelGetFunction(&handle, (CUkernel)handle)))
        return NULL;
    return handle;
}

void launch_explain_refusal(struct call *call, CUcontext context,
                            const struct launch_params *kernel)
{
    if ((call->status != CUDA_ERROR_INVALID_VALUE &&
         call->status != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES &&
         call->status != CUDA_ERROR_INVALID_CLUSTER_SIZE) ||
        !kernel->layout || !call_record_failure(call))
        return;

    struct internal_calls calls = internal_calls_begin(context);
    struct refused_grid launch = {.command = call->command ? (int64_t)call->command : OBJECT_NONE,
                                  .name = kernel->layout->signature->name,
                                  .shape = &kernel->shape,
                                  .function = function_behind(kernel->function)};

    if (cu.cuCtxGetDevice(&launch.device) == CUDA_SUCCESS && !breaks_thread_limit(&launch) &&
        !breaks_axis(&launch, "blockDim", kernel->shape.block, DEVICE_MAX_BLOCK_DIM_X) &&
        !breaks_axis(&launch, "gridDim", kernel->shape.grid, DEVICE_MAX_GRID_DIM_X) &&
        !breaks_shared_limit(&launch))
        explain_clusters(&launch);
    internal_calls_end(&calls);
}
