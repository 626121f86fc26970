// SPDX-License-Identifier: MIT
/* Launches the kernels of pointed.cu, whose image IMAGE must name. */
#include "cuda_scenario.h"

static void chats(void)
{
    set_up();
    for (int i = 0; i < 2; i++)
        launch("chatty", 2, i ? new_stream(0) : NULL, ARGUMENTS(i ? &y : &x));
    print_result();
}

/* Of `parameter` blocks. */
static void floods(void)
{
    set_up();
    CHECK(cuLaunchKernel(function_named("chatty"), (unsigned)parameter, 1, 1, 256, 1, 1, 0, NULL,
                         ARGUMENTS(&x), NULL));
    print_result();
}

static void in_a_graph(void)
{
    CUgraphExec instance;
    CUgraph graph;

    set_up();

    CUstream stream = new_stream(0);

    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch("chatty", 1, stream, ARGUMENTS(&y));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&instance, graph, 0));
    CHECK(cuGraphLaunch(instance, stream));
    print_result();
}

static void as_a_library(void)
{
    CUlibrary library;
    CUkernel kernel;

    set_up();
    CHECK(cuLibraryLoadData(&library, read_image(), NULL, NULL, 0,
                            &(CUlibraryOption){CU_LIBRARY_BINARY_IS_PRESERVED},
                            ARGUMENTS((void *)1), 1));
    CHECK(cuLibraryGetKernel(&kernel, library, "chatty"));
    CHECK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, ARGUMENTS(&y), NULL));
    print_result();
}

static void hangs(void)
{
    int *flag;

    set_up();
    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    launch("stuck", 1, NULL, ARGUMENTS(&flag));
    print_result();
}

/* The driver's queue has room for these launches, but not for setting up their trace points. */
static void behind_a_gate(void)
{
    int *flag;

    set_up();
    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    CHECK(cuStreamWaitValue32(NULL, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
    for (int i = 0; i < 1000; i++)
        launch("chatty", 1, NULL, ARGUMENTS(&x));
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
    CHECK(cuCtxSynchronize());
    launch("chatty", 1, NULL, ARGUMENTS(&x));
    print_result();
}

/* Nothing sees the launch end for two seconds, which is no hang. */
static void dawdles(void)
{
    set_up();
    launch("chatty", 1, NULL, ARGUMENTS(&x));
    sleep(2);
    print_result();
}

const struct scenario scenarios[] = {{"chats", chats},
                                     {"floods", floods},
                                     {"in_a_graph", in_a_graph},
                                     {"as_a_library", as_a_library},
                                     {"hangs", hangs},
                                     {"dawdles", dawdles},
                                     {"behind_a_gate", behind_a_gate},
                                     {NULL}};
