// SPDX-License-Identifier: MIT
/* Work from several threads and processes, and on several kernels. */
#include "scenario.h"

#include <flyrec/flyrec.h>

#include <pthread.h>
#include <sys/wait.h>

#define THREADS 8

static cl_program shared_program;

static void *launch_many(void *own_queue)
{
    cl_kernel kernel = clCreateKernel(shared_program, "k", NULL);
    cl_mem counts = buffer_of(0, 4, &(cl_int){0});
    cl_command_queue on = own_queue ? clCreateCommandQueue(context, device, 0, NULL) : queue;

    SET(kernel, 0, counts);
    for (cl_int i = 0; i < parameter; i++) {
        SET(kernel, 1, i);
        launch_on(on, kernel, 1, NULL, NULL);
    }
    CHECK(clFinish(on));
    return NULL;
}

static void threads(void)
{
    pthread_t ids[THREADS];

    set_up();
    shared_program = build("kernel void k(global int *x, int i) { *x = i + 1; }", "");
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&ids[i], NULL, launch_many, (void *)(i % 2)));
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(ids[i], NULL));
}

static void *overwrite_often(void *counts)
{
    for (cl_int i = 0; i < parameter; i++)
        CHECK(
            clEnqueueWriteBuffer(queue, counts, CL_TRUE, 0, 4, &(cl_int){1000 * i}, 0, NULL, NULL));
    return NULL;
}

static void blocking_writer(void)
{
    pthread_t id;

    set_up();

    cl_mem counts = buffer_of(0, 4, &(cl_int){0});
    cl_kernel kernel = increment_kernel(counts);

    launch(kernel, 1);
    CHECK(clFinish(queue));
    CHECK(pthread_create(&id, NULL, overwrite_often, counts));
    for (long i = 1; i < parameter; i++) {
        launch(kernel, 1);
        CHECK(clFinish(queue));
    }
    CHECK(pthread_join(id, NULL));
}

static void *one_call(void *unused)
{
    CHECK(clRetainDevice(device));
    return unused;
}

static void short_threads(void)
{
    pthread_t id;

    set_up();
    for (long i = 0; i < parameter; i++)
        CHECK(pthread_create(&id, NULL, one_call, NULL) || pthread_join(id, NULL));
}

static void launch_some(void)
{
    set_up();

    cl_kernel kernel = increment_kernel(buffer_of(0, 4, &(cl_int){0}));

    for (long i = 0; i < parameter; i++)
        launch(kernel, 1);
    CHECK(clFinish(queue));
}

static void in_child(void (*run)(void))
{
    pid_t pid = fork();
    int status = 0;

    if (pid == 0) {
        run();
        exit(0);
    }
    CHECK(waitpid(pid, &status, 0) != pid || status);
}

static void execute(void)
{
    execl("/proc/self/exe", "workers", "launch_some", "2", NULL);
}

/* PoCL's threads do not survive a fork, so after one only queries work. */
static void query_often(void)
{
    for (int i = 0; i < 1000; i++)
        CHECK(clRetainDevice(device));
}

static void processes(void)
{
    in_child(launch_some);
    launch_some();
    in_child(query_often);
    in_child(execute);
    query_often();
    execute();
}

static void cleared_environment(void)
{
    char *vendors = getenv("OCL_ICD_VENDORS");

    clearenv();
    CHECK(!vendors || setenv("OCL_ICD_VENDORS", vendors, 1));
    set_up();
}

static void orphan(void)
{
    if (fork() == 0) {
        usleep(300000);
        launch_some();
    }
}

static void three_kernels(void)
{
    static const char *const names[] = {"scale", "scale_add", "reduce"};

    set_up();

    cl_program program = build("kernel void scale(int n) {} kernel void scale_add(int n) {}"
                               "kernel void reduce(int n) {}",
                               "");

    clReleaseMemObject(buffer_of(0, 4, NULL));
    for (cl_int i = 0; i < 12; i++) {
        /* A new object each time: launches are counted by name. */
        cl_kernel kernel = clCreateKernel(program, names[i % 3], NULL);

        SET(kernel, 0, i);
        launch(kernel, 1);
        CHECK(clReleaseKernel(kernel));
    }
    CHECK(clFinish(queue));
    clFlush(NULL);
}

static void logs_around_launches(void)
{
    flyrec_channel *channel = flyrec_channel_open("solver", NULL);

    set_up();

    cl_kernel kernel = increment_kernel(buffer_of(0, sizeof(cl_int), NULL));

    for (long i = 0; i < parameter; i++) {
        flyrec_event(channel, 1, "before step=%ld", i);
        launch(kernel, 1);
        flyrec_event(channel, 1, "after step=%ld", i);
    }
    CHECK(clFinish(queue));
}

const struct scenario scenarios[] = {
    {"logs_around_launches", logs_around_launches},
    {"threads", threads},
    {"short_threads", short_threads},
    {"launch_some", launch_some},
    {"processes", processes},
    {"blocking_writer", blocking_writer},
    {"cleared_environment", cleared_environment},
    {"orphan", orphan},
    {"three_kernels", three_kernels},
    {NULL},
};
