// SPDX-License-Identifier: MIT
/*
 * An OpenCL layer that counts a program's launches without flyrec's help. It appends one byte to
 * the file "launches" for each that the runtime accepts.
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static cl_icd_dispatch table;
static const cl_icd_dispatch *next;
static int tally;

static cl_int count_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                           const size_t *offset, const size_t *global, const size_t *local,
                           cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    cl_int status = next->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                 waits, wait_list, event);
    if (status == CL_SUCCESS && write(tally, ".", 1) != 1)
        abort();
    return status;
}

EXPORTED cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                               size_t *param_value_size_ret)
{
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;

    if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof(version)))
        return CL_INVALID_VALUE;
    if (param_value)
        memcpy(param_value, &version, sizeof(version));
    if (param_value_size_ret)
        *param_value_size_ret = sizeof(version);
    return CL_SUCCESS;
}

/* The loader fills the entries that are NULL from the next table. */
EXPORTED cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                            cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    cl_uint entries = sizeof(table) / sizeof(void *);

    tally = open("launches", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    next = target_dispatch;
    table.clEnqueueNDRangeKernel = count_launch;
    *num_entries_ret = num_entries < entries ? num_entries : entries;
    *layer_dispatch_ret = &table;
    return CL_SUCCESS;
}
