// SPDX-License-Identifier: MIT
/* Launches whose values are right only if flyrec's copies take their place in the dependencies. */
#include "scenario.h"

static void expect(int number, int before, int after, const char *outcome)
{
    printf("%d@increment<1><1>(\n    int *counts=<buffer #0 %d>\n    ----\n    int *counts=<buffer "
           "#0 %d>\n); %s\n",
           number, before, after, outcome);
}

static cl_command_queue new_queue(cl_command_queue_properties properties)
{
    cl_int status;
    cl_command_queue created = clCreateCommandQueue(context, device, properties, &status);

    CHECK(status);
    return created;
}

/* The input is written, and the gate opened, only after the launch was queued. */
static void user_event(void)
{
    set_up();

    cl_mem counts = buffer_of(0, 4, &(cl_int){1});
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_command_queue other = new_queue(0);

    clCreateUserEvent(context, NULL); /* never set, but nothing waits for it */
    launch_on(queue, increment_kernel(counts), 1, gate, NULL);
    CHECK(clEnqueueWriteBuffer(other, counts, CL_TRUE, 0, 4, &(cl_int){50}, 0, NULL, NULL));
    /* A blocking write may return as soon as its source can be reused. */
    CHECK(clFinish(other));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    expect(1, 50, 51, parameter ? "TIME (--sync skipped: it depends on the program)" : "TIME");
    launch(increment_kernel(counts), 1);
    CHECK(clFinish(queue));
    expect(2, 51, 52, "TIME");
}

/* One queue fills the buffer, a second launches on it, and the first overwrites it at once. */
static void two_queues(void)
{
    set_up();

    cl_command_queue unordered =
        new_queue(has_unordered_queues() ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    cl_mem counts = buffer_of(CL_MEM_HOST_NO_ACCESS, 4, NULL);
    cl_kernel kernel = increment_kernel(counts);

    for (cl_int round = 1; round <= 100; round++) {
        cl_event gate = clCreateUserEvent(context, NULL), filled, launched;
        cl_int input = 10 * round, overwritten = -1;

        CHECK(clEnqueueFillBuffer(queue, counts, &input, 4, 0, 4, 1, &gate, &filled));
        launch_on(unordered, kernel, 1, filled, &launched);
        CHECK(clEnqueueFillBuffer(queue, counts, &overwritten, 4, 0, 4, 1, &launched, NULL));
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        CHECK(clFinish(queue));
        if (!has_unordered_queues())
            CHECK(clFinish(unordered));
        CHECK(clReleaseEvent(launched));
        expect(round, input, input + 1, "TIME");
    }
    CHECK(clFinish(unordered));
}

static void failed_dependency(void)
{
    cl_event launched;
    cl_int status = 0;

    set_up();

    cl_event gate = clCreateUserEvent(context, NULL);

    launch_on(queue, increment_kernel(buffer_of(0, 4, &(cl_int){1})), 1, gate, &launched);
    CHECK(clSetUserEventStatus(gate, -5));
    clFinish(queue);
    CHECK(
        clGetEventInfo(launched, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    printf("%d\n", status);
}

/* Prints whether the launch had ended when its call returned. */
static void at_once(void)
{
    cl_event launched;
    cl_int status;

    set_up();

    cl_kernel kernel =
        kernel_from("kernel void slow(volatile global int *x) { while (++*x < 30000) {} }", "slow");
    cl_mem x = buffer_of(0, 4, &(cl_int){0});

    SET(kernel, 0, x);
    launch_on(queue, kernel, 1, NULL, &launched);
    CHECK(
        clGetEventInfo(launched, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    puts(status == CL_COMPLETE ? "ended" : "pending");
    CHECK(clFinish(queue));
}

/* Prints the device's own times for each launch. One variable takes all of the events. */
static void profiled(void)
{
    set_up();

    cl_command_queue timed = new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_kernel kernel = increment_kernel(buffer_of(0, 4, &(cl_int){0}));
    cl_ulong start, end;
    cl_event event;

    for (int i = 0; i < 20; i++) {
        launch_on(timed, kernel, 1, NULL, &event);
        CHECK(clWaitForEvents(1, &event));
        CHECK(
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        CHECK(clReleaseEvent(event));
        printf("%llu\n", (unsigned long long)(end - start));
    }
}

/* `parameter` launches are all queued before the first can start. */
/* All launches wait behind a user event, and the eleventh makes a NaN. */
static void deep_queue(void)
{
    set_up();

    cl_kernel kernel =
        kernel_from("kernel void divide(global float *x, float d) { *x = d / d; }", "divide");
    cl_mem result = buffer_of(0, sizeof(float), &(float){0});
    cl_event gate = clCreateUserEvent(context, NULL);

    SET(kernel, 0, result);
    for (long i = 0; i < parameter; i++) {
        float divisor = i != 10;

        SET(kernel, 1, divisor);
        launch_on(queue, kernel, 1, i ? NULL : gate, NULL);
    }
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
}

/* Many calls come and go while one launch waits. */
static void long_wait(void)
{
    set_up();

    cl_kernel kernel = increment_kernel(buffer_of(0, sizeof(int), &(int){0}));
    cl_event gate = clCreateUserEvent(context, NULL);

    launch_on(queue, kernel, 1, gate, NULL);
    for (long i = 0; i < parameter; i++)
        CHECK(clFlush(queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
}

const struct scenario scenarios[] = {
    {"deep_queue", deep_queue},
    {"long_wait", long_wait},
    {"user_event", user_event},
    {"two_queues", two_queues},
    {"failed_dependency", failed_dependency},
    {"at_once", at_once},
    {"profiled", profiled},
    {NULL},
};
