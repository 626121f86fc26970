// SPDX-License-Identifier: MIT
/*
 * A service that makes and releases every kind of object for `parameter` seconds, and then provokes
 * each trigger. After each tenth of the time it prints its rounds so far, and the kilobytes of
 * private memory that it and its parent have.
 */
#include "scenario.h"

#include <flyrec/flyrec.h>
#include <pthread.h>
#include <time.h>

#define TOO_LARGE ((size_t)1 << 50)

static long private_kilobytes(pid_t pid)
{
    char path[64], line[256];
    long kilobytes = -1;

    snprintf(path, sizeof path, "/proc/%d/status", pid);

    FILE *status = fopen(path, "r");

    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", strlen("RssAnon:")) == 0)
            kilobytes = strtol(line + strlen("RssAnon:"), NULL, 10);
    if (status)
        fclose(status);
    return kilobytes;
}

static void churn_memory(cl_command_queue on, cl_kernel kernel, const char *name)
{
    cl_mem buffer = buffer_of(0, 1024, (cl_float[256]){1});
    cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, 64}, NULL);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 256, 0);
    cl_event gate = clCreateUserEvent(context, NULL), launched;

    flyrec_block_declare(buffer, 512, 64, name, "float");
    SET(kernel, 0, part);
    SET(kernel, 1, (cl_float){1});
    launch_on(on, kernel, 1, gate, &launched);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));

    void *mapped = clEnqueueMapBuffer(on, buffer, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);

    CHECK(clEnqueueUnmapMemObject(on, buffer, mapped, 0, NULL, NULL));
    CHECK(clFinish(on));
    flyrec_block_release(buffer, 512);
    clSVMFree(context, shared);
    CHECK(clReleaseEvent(gate) || clReleaseEvent(launched));
    CHECK(clReleaseMemObject(part) || clReleaseMemObject(buffer));
    CHECK(clReleaseMemObject(image_of(1, 1, "rgba")));
}

static void *log_once(void *name)
{
    flyrec_channel *channel = flyrec_channel_open(name, NULL);

    REQUIRE(channel);
    flyrec_log(channel, 3, "served");
    flyrec_channel_close(channel);
    CHECK(clFlush(queue));
    return NULL;
}

static void churn(cl_program built, long round)
{
    cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel kernel = clCreateKernel(built, "divide", NULL);
    char name[32], source[96];
    pthread_t thread;

    snprintf(name, sizeof name, "job%ld", round);
    snprintf(source, sizeof source, "kernel void %s(global int *x) {}", name);
    churn_memory(own, kernel, name);
    CHECK(clReleaseKernel(kernel) || clReleaseCommandQueue(own));
    CHECK(clReleaseEvent(clCreateUserEvent(context, NULL)));
    CHECK(clReleaseSampler(
        clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL)));
    CHECK(clReleaseContext(clCreateContext(NULL, 1, &device, NULL, NULL, NULL)));
    CHECK(clReleaseProgram(
        clCreateProgramWithSource(context, 1, (const char *[]){source}, NULL, NULL)));
    CHECK(pthread_create(&thread, NULL, log_once, name) || pthread_join(thread, NULL));
}

static void provoke(cl_program built)
{
    cl_kernel divide = clCreateKernel(built, "divide", NULL);
    cl_kernel spin =
        kernel_from("kernel void spin(volatile global float *x) { while (*x); }", "spin");
    cl_mem x = buffer_of(0, 4, &(cl_float){1});

    REQUIRE(!clCreateBuffer(context, 0, TOO_LARGE, NULL, NULL));
    REQUIRE(clSetKernelArg(divide, 9, 0, NULL) == CL_INVALID_ARG_INDEX);
    SET(divide, 0, x);
    SET(divide, 1, (cl_float){0});
    launch(divide, 1);
    CHECK(clFinish(queue));
    SET(spin, 0, x);
    launch(spin, 1);
    CHECK(clFinish(queue));
}

static void serves(void)
{
    long round = 0;

    set_up();

    cl_program built = build("kernel void divide(global float *x, float by) { *x /= by; }", "");
    time_t start = time(NULL);

    for (long tenth = 1; tenth <= 10; tenth++) {
        while (time(NULL) < start + parameter * tenth / 10)
            churn(built, round++);
        printf("%ld %ld %ld\n", round, private_kilobytes(getpid()), private_kilobytes(getppid()));
    }
    provoke(built);
}

const struct scenario scenarios[] = {
    {"serves", serves},
    {NULL},
};
