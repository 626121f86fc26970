// SPDX-License-Identifier: MIT
/*
 * The measured loops: workload clock|argument|launch|profiled|idle COUNT prints the nanoseconds
 * that one pass took. It knows nothing of flyrec.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LAUNCHES_PER_FINISH 100
#define WARM_UP 1000

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffer;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void set_up(cl_command_queue_properties properties)
{
    const char *source = "kernel void add(global int *sum, int a, int b) { *sum = a + b; }";
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;

    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    kernel = clCreateKernel(program, "add", NULL);
    queue = clCreateCommandQueue(context, device, properties, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(cl_int), NULL, NULL);
    if (!kernel || !queue || !buffer) {
        fputs("workload: no usable OpenCL device\n", stderr);
        exit(1);
    }
}

static void read_clock(int count)
{
    for (int i = 0; i < count; i++)
        now();
}

static void set_argument(int count)
{
    for (cl_int i = 0; i < count; i++)
        clSetKernelArg(kernel, 1, sizeof i, &i);
}

static void enqueue(cl_int i, cl_event *event)
{
    const size_t one = 1;
    const cl_int seven = 7;

    clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    clSetKernelArg(kernel, 1, sizeof i, &i);
    clSetKernelArg(kernel, 2, sizeof seven, &seven);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, event);
}

static void launch(int count)
{
    for (int i = 1; i <= count; i++) {
        enqueue(i, NULL);
        if (i % LAUNCHES_PER_FINISH == 0 || i == count)
            clFinish(queue);
    }
}

/* The floor for any tool that wants device times: the program asks for them, and drops them. */
static void launch_profiled(int count)
{
    cl_event events[LAUNCHES_PER_FINISH];
    cl_ulong time;

    for (int i = 0; i < count; i += LAUNCHES_PER_FINISH) {
        for (int j = 0; j < LAUNCHES_PER_FINISH; j++)
            enqueue(i + j, &events[j]);
        clFinish(queue);
        for (int j = 0; j < LAUNCHES_PER_FINISH; j++) {
            clGetEventProfilingInfo(events[j], CL_PROFILING_COMMAND_START, sizeof time, &time,
                                    NULL);
            clGetEventProfilingInfo(events[j], CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
            clReleaseEvent(events[j]);
        }
    }
}

static void idle(int count)
{
    usleep((useconds_t)count);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(int count);
    } loops[] = {{"clock", read_clock},
                 {"argument", set_argument},
                 {"launch", launch},
                 {"profiled", launch_profiled},
                 {"idle", idle}};

    for (size_t i = 0; argc == 3 && i < sizeof loops / sizeof loops[0]; i++) {
        if (strcmp(argv[1], loops[i].name) != 0)
            continue;

        int count = (int)strtol(argv[2], NULL, 10);

        set_up(loops[i].run == launch_profiled ? CL_QUEUE_PROFILING_ENABLE : 0);
        loops[i].run(WARM_UP);

        double start = now();

        loops[i].run(count);
        printf("%.2f\n", (now() - start) / count);
        return 0;
    }
    fputs("usage: workload clock|argument|launch|profiled|idle COUNT\n", stderr);
    return 2;
}
