// SPDX-License-Identifier: MIT
/* Rounds of known commands, one for each line of input, so that a tool can come and go. */
#include "scenario.h"

#include <CL/cl_ext.h>

static cl_mem sums, addends, image;
static cl_kernel add, nothing;

static void prepare(void)
{
    const char *source =
        "kernel void add(global int *sums, ulong factor, global int *none, global int *addends)\n"
        "{ sums[get_global_id(0)] += factor * addends[get_global_id(0)]; }\n"
        "kernel void nothing(int n) {}";
    const cl_ulong factor = 0x123456789;
    const cl_int zeros[64] = {0};
    cl_mem none = NULL;

    set_up();
    if (parameter)
        queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);

    cl_program program = build(source, NULL);

    add = clCreateKernel(program, "add", NULL);
    nothing = clCreateKernel(program, "nothing", NULL);
    sums = buffer_of(CL_MEM_READ_WRITE, sizeof zeros, zeros);
    addends = buffer_of(CL_MEM_READ_WRITE, sizeof zeros, zeros);
    image = image_of(4, 4, zeros);
    SET(add, 0, sums);
    SET(add, 1, factor);
    SET(add, 2, none);
    SET(add, 3, addends);
    SET(nothing, 0, zeros[0]);
}

static void one_round(void)
{
    const size_t origin[3] = {0}, region[] = {3, 2, 1}, plane[] = {4, 3};
    static cl_int host[64];
    cl_event event;

    CHECK(clEnqueueWriteBuffer(queue, addends, CL_FALSE, 0, 256, host, 0, NULL, NULL));
    launch(add, 64);
    launch_on(queue, add, 16, NULL, &event);
    CHECK(clEnqueueNDRangeKernel(queue, nothing, 2, NULL, plane, NULL, 1, &event, NULL));
    CHECK(clReleaseEvent(event));
    CHECK(clEnqueueCopyBuffer(queue, sums, addends, 0, 0, 128, 0, NULL, NULL));
    CHECK(clEnqueueFillBuffer(queue, sums, host, 4, 0, 32, 0, NULL, NULL));
    CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
    CHECK(clEnqueueBarrier(queue));
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, host, 0, NULL, NULL));
    if (clEnqueueReadBuffer(queue, sums, CL_TRUE, 0, 4096, host, 0, NULL, NULL) == CL_SUCCESS)
        exit(1);

    void *mapped =
        clEnqueueMapBuffer(queue, sums, CL_TRUE, CL_MAP_READ, 0, 40, 0, NULL, NULL, NULL);

    CHECK(clEnqueueUnmapMemObject(queue, sums, mapped, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

/* With a parameter, its queue has profiling. */
static void rounds(void)
{
    cl_uint megahertz = 0;
    char line[16];

    prepare();
    clGetDeviceInfo(device, CL_DEVICE_MAX_CLOCK_FREQUENCY, sizeof megahertz, &megahertz, NULL);
    one_round();
    printf("%d %u %p %p %p %p\n", getpid(), megahertz, (void *)context, (void *)queue, (void *)sums,
           (void *)addends);
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        one_round();
        puts("done");
    }
}

const struct scenario scenarios[] = {{"rounds", rounds}, {NULL}};
