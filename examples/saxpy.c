// SPDX-License-Identifier: MIT
/* An ordinary OpenCL program, which knows nothing of flyrec: y = a * x + y, three times. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define N 1024

static const char *source =
    "kernel void saxpy(uint n, float a, global const float *x, global float *y)\n"
    "{\n"
    "    size_t i = get_global_id(0);\n"
    "    if (i < n)\n"
    "        y[i] += a * x[i];\n"
    "}\n";

static void check(cl_int status, const char *step)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "saxpy: cannot %s: OpenCL error %d\n", step, status);
        exit(1);
    }
}

int main(void)
{
    static float x[N], y[N];
    const size_t items = N, group = 64;
    const cl_uint n = N;
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;

    for (int i = 0; i < N; i++) {
        x[i] = (float)i;
        y[i] = 10;
    }
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "create a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "create a queue");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build the program");
    cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
    check(status, "create the kernel");
    cl_mem x_buffer =
        clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof x, x, &status);
    check(status, "create x");
    cl_mem y_buffer =
        clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof y, y, &status);
    check(status, "create y");

    clSetKernelArg(kernel, 0, sizeof n, &n);
    clSetKernelArg(kernel, 2, sizeof(cl_mem), &x_buffer);
    clSetKernelArg(kernel, 3, sizeof(cl_mem), &y_buffer);
    for (int step = 0; step < 3; step++) {
        const float a = (float[]){0.5f, -0.5f, 2}[step];

        clSetKernelArg(kernel, 1, sizeof a, &a);
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL),
              "launch");
    }
    check(clEnqueueReadBuffer(queue, y_buffer, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL), "read y");

    clReleaseMemObject(x_buffer);
    clReleaseMemObject(y_buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    printf("y[%d] = %g\n", N - 1, y[N - 1]);
    return 0;
}
