// SPDX-License-Identifier: MIT
/* Correct programs that a tracer's own events, tables and waits could break or misreport. */
#include "cuda_scenario.h"

#include <math.h>
#include <pthread.h>

#define GRANULE (2u << 20)

/* The driver's queue has room for these launches, and not for two events around each. */
static void deep_queue(void)
{
    int *flag;

    set_up();

    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    saxpy(0, stream);
    CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
    for (int i = 0; i < 400; i++)
        saxpy(1, stream);
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
    print_result();
}

/* The second context may have the first one's handle. */
static void detached(void)
{
    set_up();
    for (int i = 0; i < 2; i++) {
        context = new_context();
        CHECK(cuModuleLoadData(&module, read_image()));
        x = floats(COUNT, 0, 1);
        y = floats(COUNT, 10, 0);
        saxpy(1, NULL);
        print_result();
        CHECK(cuCtxDetach(context));
    }
}

static void reset(void)
{
    for (int i = 0; i < 3; i++) {
        set_up();
        saxpy(1, NULL);
        print_result();
        CHECK(cuDevicePrimaryCtxReset(0));
    }
}

static void *watch_over(void *event)
{
    CUresult status;

    while ((status = cuEventQuery(event)) == CUDA_ERROR_NOT_READY)
        usleep(1000);
    printf("%d\n", status);
    fflush(stdout);
    _exit(0);
}

/* As in PyTorch's NCCL back end: the fault is seen by a thread that has no context. */
static void watchdog(void)
{
    pthread_t thread;
    CUevent event;

    set_up();
    CHECK(cuEventCreate(&event, 0));
    launch(STORE, 1, NULL, ARGUMENTS(&(CUdeviceptr){16}));
    cuEventRecord(event, NULL);
    REQUIRE(pthread_create(&thread, NULL, watch_over, event) == 0);
    pthread_join(thread, NULL);
}

/* The end of one mapping is also the start of another that has been freed. */
static void end_pointer(void)
{
    const CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr start;

    set_up();
    CHECK(cuMemAddressReserve(&start, 2 * GRANULE, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CHECK(cuMemCreate(&handle, GRANULE, &kind, 0));
        CHECK(cuMemMap(start + i * GRANULE, GRANULE, 0, handle, 0));
    }
    CHECK(cuMemSetAccess(start, 2 * GRANULE,
                         &(CUmemAccessDesc){kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    CHECK(cuMemUnmap(start + GRANULE, GRANULE));
    launch(NOTHING, 1, NULL, ARGUMENTS(&start, &(CUdeviceptr){start + GRANULE}, &(int){0}));
    print_result();
}

static void idle_after_a_read(void)
{
    float value;

    set_up();
    CHECK(cuMemcpyDtoH(&value, x, sizeof value));
    printf("%d\n", cuStreamQuery(NULL));
}

/* The only pointer to the memory is inside a struct. */
static void indirect_nan(void)
{
    struct {
        int count, unused;
        CUdeviceptr values;
    } pair = {2};

    set_up();
    CHECK(cuMemAlloc(&pair.values, 2 * sizeof(double)));
    CHECK(cuMemcpyHtoD(pair.values, (double[]){1, 2}, 2 * sizeof(double)));
    launch(SCALE, 2, NULL, ARGUMENTS(&(char){1}, &pair, &(double){NAN}));
    print_result();
}

static void past_managed_memory(void)
{
    CUdeviceptr managed;

    set_up();
    CHECK(cuMemAllocManaged(&managed, 32, CU_MEM_ATTACH_GLOBAL));
    REQUIRE(cuMemcpyDtoD(managed, x, 64) == CUDA_ERROR_INVALID_VALUE);
}

const struct scenario scenarios[] = {
    {"deep_queue", deep_queue},
    {"detached", detached},
    {"reset", reset},
    {"watchdog", watchdog},
    {"end_pointer", end_pointer},
    {"idle_after_a_read", idle_after_a_read},
    {"indirect_nan", indirect_nan},
    {"past_managed_memory", past_managed_memory},
    {NULL},
};
