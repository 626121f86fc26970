// SPDX-License-Identifier: MIT
/*
 * The measured loops: workload clock|argument|query|refused|launch|sites|profiled|read|idle COUNT
 * prints the nanoseconds that one pass took. It knows nothing of flyrec. A further number makes
 * each launch of "launch" spin for that many nanoseconds first.
 *
 * workload noise|ramp MEBIBYTES [read] prints the seconds of one launch on such a buffer, when that
 * began, the seconds of digesting it twice with XXH3 and with SHA-256, and the peak of memory in
 * MB.
 */
#include "hundred_sites.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#define XXH_INLINE_ALL
#include <nettle/sha2.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define LAUNCHES_PER_FINISH 100
#define WARM_UP 1000
#define WAITING_QUEUES 10000

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffer;
static double spin_ns;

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

static void query(int count)
{
    size_t size;

    for (int i = 0; i < count; i++)
        clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
}

/* A launch that the runtime takes varies by more than a wrapper costs. */
static void launch_refused(int count)
{
    for (int i = 0; i < count; i++)
        clEnqueueNDRangeKernel(queue, kernel, 0, NULL, NULL, NULL, 0, NULL, NULL);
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

static void spin(void)
{
    double end = now() + spin_ns;

    while (now() < end) {
    }
}

static void launch(int count)
{
    for (int i = 1; i <= count; i++) {
        if (spin_ns > 0)
            spin();
        enqueue(i, NULL);
        if (i % LAUNCHES_PER_FINISH == 0 || i == count)
            clFinish(queue);
    }
}

static __attribute__((noinline)) void enqueue_in_a_frame(cl_int i)
{
    enqueue(i, NULL);
    KEEP_FRAME();
}

static void launch_from_100_sites(int count)
{
    for (int i = 0; i < count; clFinish(queue)) {
        FROM_100_SITES(enqueue_in_a_frame(++i));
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

static cl_event make_waiting_queues(void)
{
    cl_context context;
    cl_device_id device;

    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL);

    cl_event gate = clCreateUserEvent(context, NULL);

    for (int i = 0; i < WAITING_QUEUES; i++)
        clEnqueueMarkerWithWaitList(clCreateCommandQueue(context, device, 0, NULL), 1, &gate, NULL);
    return gate;
}

static void read_blocking(int count)
{
    cl_int value;

    for (int i = 0; i < count; i++)
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
}

static void idle(int count)
{
    usleep((useconds_t)count);
}

/* The seconds that XXH3 and SHA-256 take. */
static void time_digests(const void *data, size_t bytes, double seconds[static 2])
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx context;
    double start = now();
    volatile uint64_t hash = XXH3_64bits(data, bytes);

    seconds[0] = (now() - start) / 1e9;
    start = now();
    sha256_init(&context);
    sha256_update(&context, bytes, data);
    sha256_digest(&context, sizeof digest, digest);
    seconds[1] = (now() - start) / 1e9;
    (void)hash;
}

static double peak_megabytes(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

/* One launch that changes a buffer of `megabytes`; with `reads`, it is read before and after. */
static void change_buffer(size_t megabytes, bool noisy, bool reads)
{
    const size_t bytes = megabytes << 20, one = 1;
    float *host = malloc(bytes);
    uint64_t state = 1;
    cl_context context;
    const cl_int seven = 7;

    for (size_t i = 0; host && i < bytes / sizeof *host; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        host[i] = noisy ? (float)(state >> 40) / 0x1p24f : (float)(i % 1000);
    }
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    enqueue(0, NULL);
    clFinish(queue);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    if (!host || clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, host, 0, NULL, NULL))
        exit(1);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    clSetKernelArg(kernel, 1, sizeof seven, &seven);

    double start = now(), digests[2];

    if (reads)
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, host, 0, NULL, NULL);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
    if (reads)
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, host, 0, NULL, NULL);
    clFinish(queue);

    double end = now();

    time_digests(host, reads ? bytes : 0, digests);
    printf("%f\n%f\n%f\n%f\n%f\n", (end - start) / 1e9, start / 1e9, 2 * digests[0], 2 * digests[1],
           peak_megabytes());
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(int count);
    } loops[] = {{"clock", read_clock},
                 {"argument", set_argument},
                 {"query", query},
                 {"refused", launch_refused},
                 {"launch", launch},
                 {"profiled", launch_profiled},
                 {"read", read_blocking},
                 {"idle", idle},
                 {"sites", launch_from_100_sites}};

    if (argc >= 3 && (strcmp(argv[1], "noise") == 0 || strcmp(argv[1], "ramp") == 0)) {
        set_up(0);
        change_buffer(strtoul(argv[2], NULL, 10), strcmp(argv[1], "noise") == 0, argc > 3);
    }
    spin_ns = argc == 4 ? strtod(argv[3], NULL) : 0;
    for (size_t i = 0; (argc == 3 || argc == 4) && i < sizeof loops / sizeof loops[0]; i++) {
        if (strcmp(argv[1], loops[i].name) != 0)
            continue;

        int count = (int)strtol(argv[2], NULL, 10);

        set_up(loops[i].run == launch_profiled ? CL_QUEUE_PROFILING_ENABLE : 0);

        cl_event gate = loops[i].run == read_blocking ? make_waiting_queues() : NULL;

        loops[i].run(WARM_UP);

        double start = now();

        loops[i].run(count);
        printf("%.2f\n", (now() - start) / count);
        return gate && clSetUserEventStatus(gate, CL_COMPLETE) != CL_SUCCESS;
    }
    fputs("usage: workload clock|argument|query|refused|launch|sites|profiled|read|idle COUNT\n",
          stderr);
    return 2;
}
