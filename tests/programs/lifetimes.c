// SPDX-License-Identifier: MIT
/* Sound programs that a careless tracer would crash or hang. Each prints "done". */
#include "scenario.h"

#include <CL/cl_icd.h>
#include <pthread.h>
#include <sys/mman.h>

#define LARGE (64 << 20)

/* Once unmapped, any touch of it is a fault. */
static void *map_memory(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void launch_badly_and_free(cl_event wait)
{
    const size_t global = 3, local = 2;
    void *memory = map_memory(4096);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4096, memory, NULL);

    CHECK(clEnqueueNDRangeKernel(queue, increment_kernel(buffer), 1, NULL, &global, &local,
                                 wait != NULL, wait ? &wait : NULL,
                                 NULL) != CL_INVALID_WORK_GROUP_SIZE);
    CHECK(clReleaseMemObject(buffer));
    munmap(memory, 4096);
}

static void refused(void)
{
    set_up();

    cl_kernel slow = kernel_from(
        "kernel void slow(volatile global int *x) { while (++*x < 300000000) {} }", "slow");
    cl_mem counter = buffer_of(0, 4, &(cl_int){0});

    SET(slow, 0, counter);
    launch(slow, 1);
    launch_badly_and_free(NULL);
    CHECK(clFinish(queue));
    cl_event never_set = clCreateUserEvent(context, NULL);

    launch_badly_and_free(never_set);
    CHECK(clEnqueueReadBuffer(queue, counter, CL_FALSE, 0, 4, NULL, 1, &never_set, NULL) !=
          CL_INVALID_VALUE);
    CHECK(clFinish(queue));
    puts("done");
}

static void freed_at_once(void)
{
    set_up();
    for (int i = 0; i < 3; i++) {
        void *from = clSVMAlloc(context, 0, LARGE, 0), *to = clSVMAlloc(context, 0, LARGE, 0);
        cl_event copied;
        cl_int status;

        CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, to, from, LARGE / 4, 0, NULL, &copied));
        CHECK(clGetEventInfo(copied, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                             NULL));
        CHECK(status);
        clSVMFree(context, to);
        clSVMFree(context, from);
    }
    puts("done");
}

/* Made behind the loader's back, as by an extension that flyrec does not know. */
static void foreign_buffer(void)
{
    set_up();

    cl_mem buffer = (*(cl_icd_dispatch **)context)->clCreateBuffer(context, 0, LARGE, NULL, NULL);
    char *host = map_memory(LARGE);

    mprotect(host + 4096, LARGE - 4096, PROT_NONE);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, LARGE / 2, 64, host, 0, NULL, NULL));
    puts("done");
}

static void *queue_markers(void *unused)
{
    for (int i = 0; i < 20000; i++)
        CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
    return unused;
}

static void shared_gate(void)
{
    pthread_t thread;

    set_up();

    cl_kernel kernel = increment_kernel(buffer_of(0, 4, NULL));

    CHECK(pthread_create(&thread, NULL, queue_markers, NULL));
    for (int i = 0; i < 500; i++) {
        cl_event gate = clCreateUserEvent(context, NULL);

        CHECK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
        launch(kernel, 1);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    }
    CHECK(pthread_join(thread, NULL) || clFinish(queue));
    puts("done");
}

const struct scenario scenarios[] = {
    {"refused", refused},
    {"freed_at_once", freed_at_once},
    {"foreign_buffer", foreign_buffer},
    {"shared_gate", shared_gate},
    {NULL},
};
