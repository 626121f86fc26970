// SPDX-License-Identifier: MIT
/* Puts kernels into graphs in every way. Each kernel's argument `a` is the line that put it there.
 */
#include "cuda_scenario.h"

#include <pthread.h>

#define SAXPY_ARGUMENTS ARGUMENTS(&(unsigned){COUNT}, &(float){__LINE__}, &x, &y)
#define KERNEL_NODE                                                     \
    {                                                                   \
        function_named(SAXPY), 1, 1, 1, COUNT, 1, 1, 0, SAXPY_ARGUMENTS \
    }

#define LAUNCH(stream)                                                                            \
    CHECK(cuLaunchKernel(function_named(SAXPY), 1, 1, 1, COUNT, 1, 1, 0, stream, SAXPY_ARGUMENTS, \
                         NULL))
#define ADD_KERNEL(graph) \
    CHECK(cuGraphAddKernelNode(&node, graph, NULL, 0, &(CUDA_KERNEL_NODE_PARAMS)KERNEL_NODE))
#define ADD_NODE(graph, ...) \
    CHECK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &(CUgraphNodeParams){__VA_ARGS__}))
#define ADD_KERNEL_AS_NODE(graph) ADD_NODE(graph, CU_GRAPH_NODE_TYPE_KERNEL, .kernel = KERNEL_NODE)

static CUgraphNode node; /* the newest */

static CUgraph new_graph(void)
{
    CUgraph graph;

    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

/* Destroys the graph. */
static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec instance;

    CHECK(cuGraphInstantiate(&instance, graph, 0));
    CHECK(cuGraphDestroy(graph));
    return instance;
}

static void run_graph(CUgraphExec instance)
{
    CHECK(cuGraphLaunch(instance, NULL));
    CHECK(cuCtxSynchronize());
}

static CUgraph capture_two_streams(void)
{
    CUstream stream = new_stream(0), side = new_stream(0);
    CUevent event;
    CUgraph graph;

    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH(stream);
    CHECK(cuEventRecord(event, stream));
    CHECK(cuStreamWaitEvent(side, event, 0));
    LAUNCH(side);
    LAUNCH(stream);
    CHECK(cuEventRecord(event, side));
    CHECK(cuStreamWaitEvent(stream, event, 0));
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

static void captured(void)
{
    set_up();
    run_graph(instantiate(capture_two_streams()));
}

static void per_thread(void)
{
    CUgraph graph;

    set_up();
    CHECK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    LAUNCH(CU_STREAM_PER_THREAD);
    CHECK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    run_graph(instantiate(graph));
}

/* Every original is destroyed before its copy is instantiated. */
static void nested(void)
{
    set_up();

    CUgraph inner = capture_two_streams(), middle = new_graph(), given = new_graph();
    CUgraph outer = new_graph(), clone;

    ADD_KERNEL(middle);
    CHECK(cuGraphAddChildGraphNode(&node, middle, NULL, 0, inner));
    CHECK(cuGraphDestroy(inner));
    ADD_KERNEL_AS_NODE(middle);
    ADD_NODE(outer, CU_GRAPH_NODE_TYPE_GRAPH, .graph = {middle});
    CHECK(cuGraphDestroy(middle));
    ADD_KERNEL(given);
    ADD_NODE(outer, CU_GRAPH_NODE_TYPE_GRAPH,
             .graph = {given, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE});
    CHECK(cuGraphClone(&clone, outer));
    CHECK(cuGraphDestroy(outer));
    ADD_KERNEL(clone);
    run_graph(instantiate(clone));
}

static void updated(void)
{
    CUgraphExecUpdateResultInfo result;
    CUgraphExec instance;

    set_up();

    CUgraph first = new_graph(), second = new_graph();

    ADD_KERNEL(second);
    ADD_KERNEL(first);
    CHECK(cuGraphInstantiate(&instance, first, 0));
    run_graph(instance);

    CUDA_KERNEL_NODE_PARAMS parameters;

    CHECK(cuGraphKernelNodeGetParams(node, &parameters));
    parameters.blockDimX /= 2;
    CHECK(cuGraphExecKernelNodeSetParams(instance, node, &parameters));
    run_graph(instance);
    CHECK(cuGraphExecUpdate(instance, second, &result));
    CHECK(cuGraphDestroy(second));
    run_graph(instance);
}

static void *capture_in_thread(void *unused)
{
    (void)unused;
    CHECK(cuCtxSetCurrent(context));
    return instantiate(capture_two_streams());
}

/* Waits from 2 to the power of `depth` different stacks. */
static __attribute__((noinline)) void branch(int depth)
{
    static volatile int returns;

    if (!depth) {
        CHECK(cuCtxSynchronize());
        return;
    }
    branch(depth - 1);
    returns++;
    branch(depth - 1);
    returns++;
}

/* The thread that knew the graph's sites has ended, and many others are made after them. */
static void long_lived(void)
{
    pthread_t thread;
    void *instance;

    set_up();
    REQUIRE(pthread_create(&thread, NULL, capture_in_thread, NULL) == 0 &&
            pthread_join(thread, &instance) == 0);
    branch(14);
    run_graph(instance);
}

const struct scenario scenarios[] = {
    {"captured", captured}, {"per_thread", per_thread}, {"nested", nested},
    {"updated", updated},   {"long_lived", long_lived}, {NULL},
};
