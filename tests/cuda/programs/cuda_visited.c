// SPDX-License-Identifier: MIT
/* A program that has long been set up when `flyrec -p` comes to it. Each letter of a line is a
 * step. */
#include "cuda_scenario.h"

static CUstream stream;
static CUgraphExec instance;
static volatile int *flag;

static void prepare_graph(void)
{
    CUgraph graph;

    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    saxpy(3, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&instance, graph, 0));
}

static void take_step(char step)
{
    switch (step) {
    case 'l':
        saxpy(2, stream);
        break;
    case 'p':
        launch("chatty", 2, stream, ARGUMENTS(&x));
        break;
    case 'G':
        prepare_graph();
        break;
    case 'r':
        CHECK(cuGraphLaunch(instance, stream));
        break;
    case 'g':
        *flag = 0;
        launch(SPIN, 1, stream, ARGUMENTS(&flag));
        break;
    case 'o':
        *flag = 1;
        break;
    case 's':
        CHECK(cuStreamSynchronize(stream));
        break;
    default:
        break;
    }
}

static void steps(void)
{
    char line[64];

    set_up();
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin))
        for (const char *step = line; *step; step++)
            take_step(*step);
    print_result();
}

const struct scenario scenarios[] = {{"steps", steps}, {NULL}};
