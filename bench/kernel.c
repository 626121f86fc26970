// SPDX-License-Identifier: MIT
/*
 * kernel bare|point|printf ITEMS LAUNCHES PASSES prints the median nanoseconds that a launch took
 * on the device. Each work-item does PASSES of arithmetic, and then says two integers in that way.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include "bench.h"

#include <CL/cl.h>
#include <fcntl.h>
#include <string.h>

#define GROUP 64
#define SOURCE(say)                                          \
    "kernel void k(global uint *x, int passes FLYREC_PARAM)" \
    "{"                                                      \
    "    uint i = get_global_id(0), v = x[i];"               \
    "    for (int n = 0; n < passes; n++)"                   \
    "        v = v * 1664525 + (v >> 7);"                    \
    "    x[i] = v + 1;" say "}"

static const char *source_named(const char *name)
{
    if (strcmp(name, "point") == 0)
        return "#include <flyrec/device.h>\n" SOURCE(
            "FLYREC_TRACE(\"%u %u\", i, v); if (v == 0xffffffff) FLYREC_CRIT(\"%u\", i);");
    if (strcmp(name, "printf") == 0)
        return "#define FLYREC_PARAM\n" SOURCE("printf(\"%u %u\\n\", i, v);");
    return "#define FLYREC_PARAM\n" SOURCE("");
}

static cl_kernel build(cl_context context, const char *source, size_t items, cl_int passes)
{
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    cl_uint *zeros = calloc(items, sizeof *zeros);
    cl_mem buffer =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, items * sizeof *zeros, zeros, NULL);

    free(zeros);
    clBuildProgram(program, 0, NULL, "-I " BENCH_SOURCE "/../include", NULL, NULL);

    cl_kernel kernel = clCreateKernel(program, "k", NULL);

    clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    clSetKernelArg(kernel, 1, sizeof passes, &passes);
    return kernel;
}

/* With PAUSE_US, it leaves the collector that long between launches, so that nothing is dropped. */
static double time_launch(cl_command_queue queue, cl_kernel kernel, size_t items)
{
    cl_ulong start = 0, end = 0;
    cl_event event = NULL;

    if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &(size_t){GROUP}, 0, NULL, &event))
        exit(1);
    clFinish(queue);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clReleaseEvent(event);
    const char *pause_us = getenv("PAUSE_US");

    if (pause_us)
        usleep((useconds_t)strtoul(pause_us, NULL, 10));
    return (double)(end - start);
}

int main(int argc, char **argv)
{
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;

    if (argc != 5)
        return 2;

    size_t items = strtoul(argv[2], NULL, 10), launches = strtoul(argv[3], NULL, 10);
    double *times = calloc(launches, sizeof *times);
    int output = dup(STDOUT_FILENO);

    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_kernel kernel =
        build(context, source_named(argv[1]), items, (cl_int)strtol(argv[4], NULL, 10));

    for (size_t i = 0; i < launches; i++)
        times[i] = time_launch(queue, kernel, items);
    dprintf(output, "%.0f\n", median_of(times, launches));
    free(times);
    return 0;
}
