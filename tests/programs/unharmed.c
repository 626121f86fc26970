// SPDX-License-Identifier: MIT
/* Programs that end well untraced, and that flyrec's own reads, waits or queries could harm. */
#include "dispatch.h"
#include "scenario.h"

#include <pthread.h>

#define LARGE_BYTES (64 << 20) /* a free unmaps so much, and an inspection reads it in pieces */

static cl_int enqueue(cl_kernel kernel, size_t items, cl_event wait, cl_event *event)
{
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 1, &wait, event);
}

static void end(void)
{
    CHECK(clFinish(queue));
    puts("done");
}

/* A mistake that does no harm where an unmap touches nothing. The gate holds the unmap back. */
static void frees_before_the_unmap_has_run(void)
{
    set_up();
    need_svm();
    for (int i = 0; i < 5; i++) {
        char *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, LARGE_BYTES, 0);
        cl_event gate = clCreateUserEvent(context, NULL);

        CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, memory, LARGE_BYTES, 0, NULL, NULL));
        memory[0] = 1;
        CHECK(clEnqueueSVMUnmap(queue, memory, 1, &gate, NULL));
        clSVMFree(context, memory);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        CHECK(clFinish(queue));
    }
    end();
}

static void never_sets_the_gate_of_a_refused_launch(void)
{
    set_up();
    refuse_some_launches();

    cl_kernel kernel = increment_kernel(buffer_of(0, 64, (cl_int[16]){0}));

    REQUIRE(enqueue(kernel, REFUSED_ITEMS, clCreateUserEvent(context, NULL), NULL) ==
            CL_OUT_OF_RESOURCES);
    launch(kernel, 16);
    end();
}

static void has_cancelled_the_gate_of_a_refused_launch(void)
{
    set_up();
    refuse_some_launches();

    cl_kernel kernel = increment_kernel(buffer_of(0, 64, (cl_int[16]){0}));
    cl_event gate = clCreateUserEvent(context, NULL);

    CHECK(clSetUserEventStatus(gate, -1));
    REQUIRE(enqueue(kernel, REFUSED_ITEMS, gate, NULL) == CL_OUT_OF_RESOURCES);
    launch(kernel, 16);
    end();
}

/* Prints what two launches have added, the second of which is behind the first in another queue.
 * The bits of the parameter say which queues have no order. */
static void cancels_launches(void)
{
    set_up();

    cl_kernel kernel = kernel_from("kernel void k(global int *x, global int *y) { ++*x; }", "k");
    cl_mem counter = buffer_of(0, 4, &(cl_int){0});
    cl_mem hidden = buffer_of(CL_MEM_HOST_NO_ACCESS, 4, &(cl_int){0});
    cl_command_queue queues[2];
    cl_event events[3] = {clCreateUserEvent(context, NULL)};
    cl_int count;

    SET(kernel, 0, counter);
    SET(kernel, 1, hidden);
    for (int i = 0; i < 2; i++) {
        queues[i] = clCreateCommandQueue(
            context, device, parameter >> i & 1 ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, NULL);
        if (!queues[i])
            queues[i] = clCreateCommandQueue(context, device, 0, NULL);
        launch_on(queues[i], kernel, 1, events[i], &events[i + 1]);
    }
    CHECK(clSetUserEventStatus(events[0], -1));
    for (int i = 0; i < 2; i++)
        clFinish(queues[i]);
    CHECK(clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL));
    printf("%d\n", count);
}

static void *finish_for_ever(void *unused)
{
    for (cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL); !clFinish(own);)
        continue;
    return unused;
}

/* The other thread's waits make flyrec look for ends while the runtime is cancelling. */
static void cancels_beside_a_thread(void)
{
    pthread_t thread;

    set_up();

    cl_kernel kernel = increment_kernel(buffer_of(0, 4, &(cl_int){0}));

    CHECK(pthread_create(&thread, NULL, finish_for_ever, NULL));
    for (int i = 0; i < 5000; i++) {
        cl_command_queue doomed = clCreateCommandQueue(context, device, 0, NULL);
        cl_event gate = clCreateUserEvent(context, NULL), launched;

        launch_on(doomed, kernel, 1, gate, &launched);
        CHECK(clSetUserEventStatus(gate, -1));
        CHECK(clReleaseEvent(gate) || clReleaseEvent(launched) || clReleaseCommandQueue(doomed));
    }
    puts("done");
    _exit(0);
}

static void frees_the_memory_of_a_refused_launch(void)
{
    set_up();
    need_svm();
    refuse_some_launches();

    cl_kernel kernel = kernel_from("kernel void k(global int *x) { *x = 1; }", "k");
    void *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, LARGE_BYTES, 0);
    cl_event gate = clCreateUserEvent(context, NULL);

    CHECK(clSetKernelArgSVMPointer(kernel, 0, memory));
    CHECK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    REQUIRE(enqueue(kernel, REFUSED_ITEMS, gate, NULL) == CL_OUT_OF_RESOURCES);
    clSVMFree(context, memory);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    end();
}

static void writes_from_memory_that_is_not_there(void)
{
    set_up();

    void *absent = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS, 4096, NULL, NULL);

    REQUIRE(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4096, absent, 0, NULL, NULL) ==
            CL_INVALID_OPERATION);
    end();
}

static void release_kernel(cl_event event, cl_int status, void *flag)
{
    (void)event;
    (void)status;
    /* Relaxed: the kernel polls it, and reads nothing else. */
    __atomic_store_n((cl_int *)flag, 1, __ATOMIC_RELAXED);
}

/* The kernel spins until the callback for its own submission has come. */
static void waits_for_its_own_callback(void)
{
    static _Alignas(4096) cl_int flag[1024];

    set_up();

    cl_kernel kernel = kernel_from("kernel void k(volatile global int *x) { while (!*x); }", "k");
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof flag, flag, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), launched;

    SET(kernel, 0, buffer);
    CHECK(enqueue(kernel, 1, gate, &launched));
    CHECK(clSetEventCallback(launched, CL_SUBMITTED, release_kernel, flag));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    end();
}

static cl_int tell_one_time(cl_event event, cl_profiling_info name, size_t size, void *value,
                            size_t *size_out)
{
    cl_int status = runtime.clGetEventProfilingInfo(event, name, size, value, size_out);

    if (status == CL_SUCCESS && value)
        *(cl_ulong *)value = (cl_ulong)parameter + name - CL_PROFILING_COMMAND_QUEUED;
    return status;
}

/* Every command has the same times, from `parameter` on. */
static void has_a_clock_that_stands_still(void)
{
    set_up();
    dispatch_of(queue)->clGetEventProfilingInfo = tell_one_time;

    cl_kernel kernel = increment_kernel(buffer_of(0, 64, (cl_int[16]){0}));

    for (int i = 0; i < 5; i++) {
        launch(kernel, 16);
        CHECK(clFinish(queue));
        usleep(30000);
    }
    end();
}

static __thread long questions;

static cl_int count_question(cl_event event, cl_event_info name, size_t size, void *value,
                             size_t *size_out)
{
    questions++;
    return runtime.clGetEventInfo(event, name, size, value, size_out);
}

/* Prints how often a blocking read asks about an event, beside `parameter` queues that wait. */
static void reads_beside_waiting_queues(void)
{
    set_up();

    cl_mem buffer = buffer_of(0, 64, (cl_int[16]){0});
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_int value;

    for (long i = 0; i < parameter; i++)
        CHECK(clEnqueueMarkerWithWaitList(clCreateCommandQueue(context, device, 0, NULL), 1, &gate,
                                          NULL));
    dispatch_of(queue)->clGetEventInfo = count_question;
    for (int i = 0; i < 100; i++)
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    printf("%ld\n", questions / 100);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
}

const struct scenario scenarios[] = {
    {"frees_before_the_unmap_has_run", frees_before_the_unmap_has_run},
    {"never_sets_the_gate_of_a_refused_launch", never_sets_the_gate_of_a_refused_launch},
    {"has_cancelled_the_gate_of_a_refused_launch", has_cancelled_the_gate_of_a_refused_launch},
    {"cancels_beside_a_thread", cancels_beside_a_thread},
    {"cancels_launches", cancels_launches},
    {"frees_the_memory_of_a_refused_launch", frees_the_memory_of_a_refused_launch},
    {"writes_from_memory_that_is_not_there", writes_from_memory_that_is_not_there},
    {"waits_for_its_own_callback", waits_for_its_own_callback},
    {"has_a_clock_that_stands_still", has_a_clock_that_stands_still},
    {"reads_beside_waiting_queues", reads_beside_waiting_queues},
    {NULL},
};
