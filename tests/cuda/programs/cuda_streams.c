// SPDX-License-Identifier: MIT
/* Graphs, faults, hangs, and all that a tracer could disturb. */
#include "cuda_scenario.h"

#include <pthread.h>

#define THREADS 4

static CUgraph capture_two(CUstream stream, float first)
{
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent fork, join;
    CUgraph graph;

    CHECK(cuEventCreate(&fork, 0));
    CHECK(cuEventCreate(&join, 0));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    saxpy(first, stream);
    CHECK(cuEventRecord(fork, stream));
    CHECK(cuStreamWaitEvent(side, fork, 0));
    usleep(2000);
    launch(AMPLIFY, COUNT, side, ARGUMENTS(&y));
    CHECK(cuEventRecord(join, side));
    CHECK(cuStreamWaitEvent(stream, join, 0));
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

static void captured(void)
{
    CUgraphExecUpdateResultInfo result;
    CUgraphExec instance;

    set_up();

    CUstream stream = new_stream(0);

    saxpy(1, stream);

    CUgraph graph = capture_two(stream, 2);

    CHECK(cuGraphInstantiate(&instance, graph, 0));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphLaunch(instance, stream));
    CHECK(cuGraphExecUpdate(instance, capture_two(stream, 3), &result));
    CHECK(cuGraphLaunch(instance, NULL));
    print_result();
    CHECK(cuGraphExecDestroy(instance));
}

static void built(void)
{
    CUgraphNode first, second, child;
    CUgraph graph, inner;
    CUgraphExec instance;
    float a = 2;

    set_up();

    CUDA_KERNEL_NODE_PARAMS node = {
        function_named(SAXPY), 1, 1, 1, COUNT, 1, 1, 0, ARGUMENTS(&(unsigned){COUNT}, &a, &x, &y)};
    CUDA_KERNEL_NODE_PARAMS other = {function_named(AMPLIFY), 2, 1, 1, 8, 1, 1, 0, ARGUMENTS(&y)};

    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphCreate(&inner, 0));
    CHECK(cuGraphAddKernelNode(&first, inner, NULL, 0, &other));
    CHECK(cuGraphAddKernelNode(&first, graph, NULL, 0, &node));
    CHECK(cuGraphAddChildGraphNode(&child, graph, &first, 1, inner));
    a = 3;
    CHECK(cuGraphAddKernelNode(&second, graph, &child, 1, &node));
    CHECK(cuGraphInstantiate(&instance, graph, 0));
    CHECK(cuGraphLaunch(instance, NULL));
    a = 4;
    CHECK(cuGraphExecKernelNodeSetParams(instance, second, &node));
    CHECK(cuGraphNodeSetEnabled(instance, first, 0));
    CHECK(cuGraphLaunch(instance, NULL));
    print_result();
}

static void *work_beside(void *stream)
{
    CHECK(cuCtxSetCurrent(context));
    for (int i = 0; i < 5; i++, usleep(1000))
        saxpy(1, stream);
    return NULL;
}

/* While one thread captures, nobody may query an event. The graph has memory of its own. */
static void beside_a_capture(void)
{
    CUgraphExec instance;
    CUdeviceptr scratch;
    pthread_t thread;
    CUgraph graph;

    set_up();

    CUstream stream = new_stream(0), other = new_stream(CU_STREAM_NON_BLOCKING);

    saxpy(1, NULL);
    CHECK(cuCtxSynchronize());
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&scratch, 64, stream));
    launch(STORE, 1, stream, ARGUMENTS(&scratch));
    CHECK(cuMemFreeAsync(scratch, stream));
    REQUIRE(pthread_create(&thread, NULL, work_beside, other) == 0 &&
            pthread_join(thread, NULL) == 0);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&instance, graph, 0));
    CHECK(cuGraphLaunch(instance, stream));
    print_result();
}

/* With the parameter, it starts again afterwards. */
static void faults(void)
{
    CUresult status;

    set_up();

    CUfunction last = function_named(AMPLIFY);

    saxpy(2, NULL);
    launch(STORE, 1, NULL, ARGUMENTS(&(CUdeviceptr){16}));
    cuLaunchKernel(last, 1, 1, 1, COUNT, 1, 1, 0, NULL, ARGUMENTS(&y), NULL);
    status = cuCtxSynchronize();
    printf("%d %d\n", status, cuCtxSynchronize());
    if (parameter) {
        CHECK(cuDevicePrimaryCtxReset(0));
        set_up();
        saxpy(3, NULL);
        print_result();
    }
}

static int *new_flag(void)
{
    int *flag;

    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    return flag;
}

static void hangs(void)
{
    set_up();

    int *flag = new_flag();
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);

    saxpy(2, NULL);
    launch(SPIN, 1, NULL, ARGUMENTS(&flag));
    saxpy(3, NULL);
    launch(AMPLIFY, COUNT, other, ARGUMENTS(&x));
    puts("launched");
    cuCtxSynchronize();
}

/*
 * Two streams wait for the program, the second through an event. With the parameter, a kernel does.
 */
static void gated(void)
{
    CUevent event;

    set_up();

    int *flag = new_flag();
    CUstream stream = new_stream(0), other = new_stream(0);

    CHECK(cuEventCreate(&event, 0));
    function_named(SAXPY);
    if (parameter)
        launch(SPIN, 1, stream, ARGUMENTS(&flag));
    else
        CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
    saxpy(2, stream);
    CHECK(cuEventRecord(event, stream));
    CHECK(cuStreamWaitEvent(other, event, 0));
    saxpy(3, other);
    REQUIRE(cuEventQuery(event) == CUDA_ERROR_NOT_READY);
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
    CHECK(cuEventSynchronize(event));
    print_result();
}

static void *work_alone(void *own)
{
    CHECK(cuCtxSetCurrent(context));
    for (long i = 0; i < parameter; i++) {
        CUstream stream = i % 3 == 0 ? new_stream(0) : i % 3 == 1 ? CU_STREAM_PER_THREAD : NULL;

        launch("plain", 1, stream, ARGUMENTS(own, &(int){1}));
        if (i % 3 == 0)
            CHECK(cuStreamDestroy(stream));
        if (i % 50 == 0)
            CHECK(cuCtxSynchronize());
    }
    return NULL;
}

/* It ends without a wait. */
static void threads(void)
{
    pthread_t workers[THREADS];
    CUdeviceptr own[THREADS];

    set_up();
    for (size_t i = 0; i < THREADS; i++)
        own[i] = floats(1, 0, 0);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&workers[i], NULL, work_alone, &own[i]) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
}

static void nap(void *unused)
{
    (void)unused;
    usleep(30000);
}

/* For longer than an anchor of the clock lasts. */
static void timed(void)
{
    set_up();
    for (int i = 0; i < 4; i++) {
        CHECK(cuLaunchHostFunc(NULL, nap, NULL));
        saxpy(1, NULL);
        CHECK(cuStreamSynchronize(NULL));
        usleep(400000);
    }
}

/* The stream is of a context that is not the current one, and that is destroyed first. */
static void contexts(void)
{
    CUcontext second;

    set_up();

    CUstream stream = new_stream(0);

    saxpy(1, NULL);
    second = new_context();
    CHECK(cuLaunchHostFunc(stream, nap, NULL));
    CHECK(cuLaunchHostFunc(NULL, nap, NULL));
    CHECK(cuCtxDestroy(second));
    saxpy(1, stream);
    print_result();
    tear_down();
}

const struct scenario scenarios[] = {
    {"captured", captured},
    {"built", built},
    {"beside_a_capture", beside_a_capture},
    {"faults", faults},
    {"hangs", hangs},
    {"gated", gated},
    {"threads", threads},
    {"timed", timed},
    {"contexts", contexts},
    {NULL},
};
