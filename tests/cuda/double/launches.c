// SPDX-License-Identifier: MIT
/* Each form of launch. */
#include "double.h"

#include <stdio.h>

static bool has_valid_shape(const struct launch *launch)
{
    const unsigned *grid = launch->grid, *block = launch->block;
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];

    return grid[0] && grid[0] <= INT32_MAX && grid[1] && grid[1] <= 65535 && grid[2] &&
           grid[2] <= 65535 && threads && threads <= 1024 && block[2] <= 64 &&
           launch->shared_bytes <= (unsigned)launch->function->shared_limit;
}

CUresult prepare_launch(struct launch *launch, void **each, void **extra)
{
    static __thread char scratch[MAX_PARAMETER_BYTES];
    CUfunction function = launch->function;
    const char *packed = NULL;

    DEMAND(function, INVALID_HANDLE);
    DEMAND(has_valid_shape(launch), INVALID_VALUE);

    size_t given = function->bytes;

    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            packed = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            given = *(const size_t *)extra[1];
    }
    DEMAND(!function->count || !each != !packed, INVALID_VALUE);
    DEMAND(given <= sizeof scratch, INVALID_VALUE);
    launch->short_bytes = given < function->bytes ? given : 0;
    launch->packed = memset(scratch, 0, function->bytes);
    if (packed)
        memcpy(scratch, packed, given < function->bytes ? given : function->bytes);
    for (size_t i = 0; each && i < function->count; i++)
        memcpy(scratch + function->offsets[i], each[i], function->sizes[i]);
    return CUDA_SUCCESS;
}

void keep_parameters(struct work *work)
{
    struct launch *launch = &work->launch;

    if (work->kind == KERNEL && launch->function)
        launch->packed = memcpy(must_allocate(launch->function->bytes + 1), launch->packed,
                                launch->function->bytes);
}

void log_kernel(const struct launch *launch)
{
    static const char *path;
    CUfunction function = launch->function;

    if (!path)
        path = getenv("DOUBLE_KERNEL_LOG");
    path = path ? path : "";

    FILE *log = *path ? fopen(path, "ae") : NULL;

    if (!log)
        return;
    fprintf(log, "%s %d %u,%u,%u %u,%u,%u", function->symbol, launch->device, launch->grid[0],
            launch->grid[1], launch->grid[2], launch->block[0], launch->block[1], launch->block[2]);
    for (size_t i = 0; i < function->count; i++)
        for (size_t at = 0; at < function->sizes[i]; at++)
            fprintf(log, at ? "%02x" : " %02x",
                    (unsigned char)launch->packed[function->offsets[i] + at]);
    fputc('\n', log);
    fclose(log);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    struct work work = {
        .launch = {
            f, {gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}, sharedMemBytes}};

    ENTER();
    TRY(find_stream(&hStream));
    TRY(prepare_launch(&work.launch, kernelParams, extra));
    return submit(hStream, &work);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                   unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                   unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    return cuLaunchKernel(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
                          sharedMemBytes, hStream, kernelParams, NULL);
}

#define SHAPE(from)                                                                             \
    (from)->gridDimX, (from)->gridDimY, (from)->gridDimZ, (from)->blockDimX, (from)->blockDimY, \
        (from)->blockDimZ, (from)->sharedMemBytes

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    const CUlaunchAttribute *end = config->attrs + config->numAttrs;

    for (const CUlaunchAttribute *each = config->attrs; each < end; each++)
        if (each->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            TRY(cuEventRecord(each->value.launchCompletionEvent.event, config->hStream));
    TRY(cuLaunchKernel(f, SHAPE(config), config->hStream, kernelParams, extra));
    for (const CUlaunchAttribute *each = config->attrs; each < end; each++)
        if (each->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            TRY(cuEventRecord(each->value.programmaticEvent.event, config->hStream));
    return CUDA_SUCCESS;
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launchParamsList,
                                              unsigned numDevices, unsigned flags)
{
    DEMAND(numDevices == 1, INVALID_VALUE);
    return cuLaunchKernel(launchParamsList->function, SHAPE(launchParamsList),
                          launchParamsList->hStream, launchParamsList->kernelParams, NULL);
}

CUresult cuFuncSetBlockShape(CUfunction hfunc, int x, int y, int z)
{
    hfunc->prepared =
        NEW(struct launch, hfunc, .block = {(unsigned)x, (unsigned)y, (unsigned)z},
            .packed = memset(must_allocate(MAX_PARAMETER_BYTES), 0, MAX_PARAMETER_BYTES));
    return CUDA_SUCCESS;
}

CUresult cuParamSetv(CUfunction hfunc, int offset, void *ptr, unsigned numbytes)
{
    memcpy(hfunc->prepared->packed + offset, ptr, numbytes);
    return CUDA_SUCCESS;
}

CUresult cuParamSeti(CUfunction hfunc, int offset, unsigned value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

CUresult cuParamSetf(CUfunction hfunc, int offset, float value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

CUresult cuParamSetSize(CUfunction hfunc, unsigned numbytes)
{
    return CUDA_SUCCESS;
}

CUresult cuLaunchGrid(CUfunction f, int grid_width, int grid_height)
{
    const unsigned *block = f->prepared->block;

    return cuLaunchKernel(
        f, (unsigned)grid_width, (unsigned)grid_height, 1, block[0], block[1], block[2], 0, NULL,
        NULL, (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, f->prepared->packed, CU_LAUNCH_PARAM_END});
}
