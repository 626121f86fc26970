// SPDX-License-Identifier: MIT
/*
 * A kernel with trace points, in a program that knows nothing of them. Each of four work-items adds
 * to a sum when its turn comes. A bug is planted: the turn is not passed on after a value of 0, so
 * `handoff 0` hangs.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define ITEMS 4

static const char *source =
    "#include <flyrec/device.h>\n"
    "kernel void sum(global const int *values, volatile global int *state FLYREC_PARAM)\n"
    "{\n"
    "    int i = get_global_id(0);\n"
    "    FLYREC_BEGIN(SYNC, \"waiting for turn %d\", i);\n"
    "    while (state[0] != i)\n"
    "        continue;\n"
    "    FLYREC_END(SYNC, \"\");\n"
    "    if (values[i] == 0) {\n"
    "        FLYREC_CRIT(\"nothing to add\");\n"
    "        return;\n"
    "    }\n"
    "    state[1] += values[i];\n"
    "    FLYREC_TRACE(\"added %d, which makes %d\", values[i], state[1]);\n"
    "    atomic_inc(state);\n"
    "}\n";

static void check(cl_int status, const char *step)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "handoff: cannot %s: OpenCL error %d\n", step, status);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    cl_int values[ITEMS] = {5, 6, argc > 1 ? (cl_int)strtol(argv[1], NULL, 10) : 7, 8};
    cl_int state[2] = {0}, status;
    const size_t items = ITEMS, group = 1;
    cl_platform_id platform;
    cl_device_id device;

    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "create a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "create a queue");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(clBuildProgram(program, 1, &device, "-I " FLYREC_INCLUDE, NULL, NULL), "build");
    cl_kernel kernel = clCreateKernel(program, "sum", &status);
    check(status, "create the kernel");
    cl_mem buffers[] = {clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL),
                        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof state, state, NULL)};

    for (cl_uint i = 0; i < 2; i++)
        check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]), "set an argument");
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL), "launch");
    check(clEnqueueReadBuffer(queue, buffers[1], CL_TRUE, 0, sizeof state, state, 0, NULL, NULL),
          "read the sum");

    clReleaseMemObject(buffers[0]);
    clReleaseMemObject(buffers[1]);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    printf("the sum is %d\n", state[1]);
    return 0;
}
