// SPDX-License-Identifier: MIT
/* Makes and releases `parameter` modules that differ, each with a stream, an event and memory. */
#include "cuda_scenario.h"

#include <elf.h>
#include <malloc.h>

static void churn(char *image, char *padding, long round)
{
    CUstream stream = new_stream(0);
    CUdeviceptr scratch = floats(COUNT, 0, 1);
    CUmodule kept = module;
    CUevent event;

    memcpy(padding, &(int){(int)round + 1}, sizeof(int));
    CHECK(cuModuleLoadData(&module, image));
    CHECK(cuEventCreate(&event, 0));
    saxpy(1, stream);
    CHECK(cuEventRecord(event, stream));
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuEventDestroy(event));
    CHECK(cuStreamDestroy(stream));
    CHECK(cuMemFree(scratch));
    CHECK(cuModuleUnload(module));
    module = kept;
}

/* Prints the bytes that its heap has in use, halfway and at the end. */
static void churns(void)
{
    set_up();

    char *image = read_image(), *cubin = memmem(image, 4096, ELFMAG, SELFMAG);

    REQUIRE(cubin);
    saxpy(2, NULL);
    for (long round = 1; round <= parameter; round++) {
        churn(image, cubin + EI_PAD, round);
        if (round % (parameter / 2) == 0)
            printf("%zu\n", mallinfo2().uordblks);
    }
    saxpy(3, NULL);
    CHECK(cuCtxSynchronize());
    free(image);
}

const struct scenario scenarios[] = {
    {"churns", churns},
    {NULL},
};
