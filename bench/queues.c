// SPDX-License-Identifier: MIT
/*
 * queues COUNT: that many commands in 16 queues. In each round a queue fills one of its buffers,
 * runs a kernel on it, and copies the result to the next queue, which waits for that by an event.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define QUEUES 16
#define SLICES 64 /* of a buffer; the host waits after a round for each */
#define SLICE_BYTES 16

static const char *source = "kernel void advance(global const int *in, global int *out) {}";

static struct lane {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem in, out, inbox;
} lanes[QUEUES];

static void must(cl_int status)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "queues: OpenCL error %d\n", status);
        exit(1);
    }
}

static void set_up(void)
{
    static char zeros[SLICES * SLICE_BYTES];
    cl_platform_id platform;
    cl_device_id device;

    must(clGetPlatformIDs(1, &platform, NULL));
    must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    must(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    for (struct lane *lane = lanes; lane < lanes + QUEUES; lane++) {
        cl_mem *buffers[] = {&lane->in, &lane->out, &lane->inbox};

        for (size_t i = 0; i < 3; i++)
            *buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
        lane->queue = clCreateCommandQueue(context, device, 0, NULL);
        lane->kernel = clCreateKernel(program, "advance", NULL);
        must(clSetKernelArg(lane->kernel, 0, sizeof(cl_mem), &lane->in));
        must(clSetKernelArg(lane->kernel, 1, sizeof(cl_mem), &lane->out));
    }
}

static void take_turn(const struct lane *lane, const struct lane *next, size_t at)
{
    cl_event sent;

    must(clEnqueueFillBuffer(lane->queue, lane->in, "", 1, at, SLICE_BYTES, 0, NULL, NULL));
    must(clEnqueueNDRangeKernel(lane->queue, lane->kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL,
                                NULL));
    must(clEnqueueCopyBuffer(lane->queue, lane->out, next->inbox, at, at, SLICE_BYTES, 0, NULL,
                             &sent));
    must(clEnqueueCopyBuffer(next->queue, next->inbox, next->in, at, at, SLICE_BYTES, 1, &sent,
                             NULL));
    must(clReleaseEvent(sent));
}

int main(int argc, char **argv)
{
    size_t turns = argc > 1 ? strtoul(argv[1], NULL, 10) / 4 : 0;

    set_up();
    for (size_t turn = 1; turn <= turns; turn++) {
        take_turn(&lanes[(turn - 1) % QUEUES], &lanes[turn % QUEUES],
                  (turn - 1) / QUEUES % SLICES * SLICE_BYTES);
        for (size_t i = 0; (turn % (QUEUES * SLICES) == 0 || turn == turns) && i < QUEUES; i++)
            must(clFinish(lanes[i].queue));
    }
    return 0;
}
