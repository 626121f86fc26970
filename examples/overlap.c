// SPDX-License-Identifier: MIT
/*
 * Uploads frames in one queue while another works on them, with two buffers that take turns.
 * "overlap hasty" leaves out one wait. Its result is mostly right, and flyrec check finds it.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 1024
#define FRAMES 6

static const char *source = "kernel void add(global const float *frame, global float *sum)\n"
                            "{ sum[get_global_id(0)] += frame[get_global_id(0)]; }\n";

static void must(cl_int status)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "overlap: OpenCL error %d\n", status);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    static float frames[FRAMES][N], sum[N];
    const int is_hasty = argc > 1 && strcmp(argv[1], "hasty") == 0;
    cl_event uploaded[FRAMES], added[FRAMES];
    cl_platform_id platform;
    cl_device_id device;
    cl_mem buffers[3];

    must(clGetPlatformIDs(1, &platform, NULL));
    must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue uploads = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue kernels = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    must(clBuildProgram(program, 1, &device, "", NULL, NULL));

    cl_kernel add = clCreateKernel(program, "add", NULL);

    for (int i = 0; i < 3; i++)
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof sum, sum, NULL);
    must(clSetKernelArg(add, 1, sizeof(cl_mem), &buffers[2]));
    for (int i = 0; i < FRAMES; i++) {
        /* The kernel of two frames ago may still be reading this buffer. */
        const cl_event *reader = i >= 2 && !is_hasty ? &added[i - 2] : NULL;

        frames[i][0] = (float)i;
        must(clEnqueueWriteBuffer(uploads, buffers[i % 2], CL_FALSE, 0, sizeof sum, frames[i],
                                  reader != NULL, reader, &uploaded[i]));
        must(clFlush(uploads));
        must(clSetKernelArg(add, 0, sizeof(cl_mem), &buffers[i % 2]));
        must(clEnqueueNDRangeKernel(kernels, add, 1, NULL, &(size_t){N}, NULL, 1, &uploaded[i],
                                    &added[i]));
        must(clFlush(kernels));
    }
    must(clEnqueueReadBuffer(kernels, buffers[2], CL_TRUE, 0, sizeof sum, sum, 0, NULL, NULL));
    printf("%g\n", sum[0]);
    return 0;
}
