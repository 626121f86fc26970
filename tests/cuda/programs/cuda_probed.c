// SPDX-License-Identifier: MIT
/* Rounds of known commands, one for each line of input, so that a tool can come and go. */
#include "cuda_scenario.h"

#include <unistd.h>

/* By the way that the runtime takes, and before any tool is there. */
static __typeof__(cuMemcpyAsync) *copy_anywhere;

static void one_round(void)
{
    static float host[COUNT];
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraphExec instance;
    CUgraph graph;
    CUevent event;

    CHECK(cuEventCreate(&event, 0));
    CHECK(copy_anywhere(x, (CUdeviceptr)host, sizeof host, stream));
    saxpy(2, stream);
    CHECK(cuEventRecord(event, stream));
    CHECK(cuStreamWaitEvent(NULL, event, 0));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    saxpy(3, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&instance, graph, 0));
    CHECK(cuGraphLaunch(instance, stream));
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuMemsetD32(x, 0, 4));
    CHECK(cuMemcpyDtoH(host, y, 8));
    CHECK(cuStreamDestroy(stream));
}

static void rounds(void)
{
    char line[16];

    set_up();
    CHECK(cuGetProcAddress("cuMemcpyAsync", (void **)&copy_anywhere, 12000, 0, NULL));
    one_round();
    printf("%d 1980 %p 0x1 %#llx %#llx\n", getpid(), (void *)context, x, y);
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        if (line[0] == 'r') {
            CHECK(cuDevicePrimaryCtxReset(0));
            set_up();
        }
        if (line[0] == 'l')
            saxpy(1, NULL);
        else
            one_round();
        puts("done");
    }
}

const struct scenario scenarios[] = {{"rounds", rounds}, {NULL}};
