// SPDX-License-Identifier: MIT
/* Correct programs that flyrec's entries in a stream could block, fault or mislead. */
#include "cuda_scenario.h"

#include <math.h>
#include <sys/mman.h>

#define GRANULE (2u << 20)
#define MANY_STREAMS 8

/* The kernel spins on it. In managed memory, and too large to be recognised as a flag. */
static int *new_hidden_flag(void)
{
    CUdeviceptr flag;

    CHECK(cuMemAllocManaged(&flag, 1 << 16, CU_MEM_ATTACH_GLOBAL));
    return (int *)flag;
}

static int *new_flag(void)
{
    int *flag;

    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    return flag;
}

static void raise_flag(int *flag)
{
    __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
}

static void wait_for_flag(CUstream stream, int *flag)
{
    CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
}

static CUevent record_new_event(CUstream stream)
{
    CUevent event;

    CHECK(cuEventCreate(&event, 0));
    CHECK(cuEventRecord(event, stream));
    return event;
}

/* The driver's queue has room for these, and hardly more. With the parameter, the flag is hidden.
 */
static void behind_a_kernel(void)
{
    set_up();

    int *flag = parameter ? new_hidden_flag() : new_flag();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

    record_new_event(stream);
    launch(SPIN, 1, stream, ARGUMENTS(&flag));
    for (int i = 0; i < 1000; i++)
        saxpy(1, stream);
    raise_flag(flag);
    CHECK(cuStreamSynchronize(stream));
    saxpy(1, stream);
    print_result();
}

/* Far more than flyrec's share of the queue, in a stream that moves. */
static void burst(void)
{
    set_up();
    for (int i = 0; i < 200; i++)
        saxpy(1, NULL);
    print_result();
}

/* As XLA measures a kernel: it holds the stream until all is queued. */
static void delayed(void)
{
    set_up();

    int *flag = new_flag();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

    launch(SPIN, 1, stream, ARGUMENTS(&flag));
    saxpy(1, stream);
    raise_flag(flag);
    print_result();
}

/* Kernels in so many streams wait for a fill in one more. */
static void in_many_streams(void)
{
    CUstream streams[MANY_STREAMS + 1] = {0};

    set_up();

    int *flag = new_hidden_flag();

    REQUIRE(parameter <= MANY_STREAMS);
    for (long i = 0; i <= parameter; i++)
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
    for (long i = 0; i < parameter; i++)
        launch(SPIN, 1, streams[i], ARGUMENTS(&flag));
    CHECK(cuMemsetD32Async((CUdeviceptr)flag, 1, 1, streams[parameter]));
    print_result();
}

static void print_seconds(CUevent start, CUevent end)
{
    float milliseconds;

    CHECK(cuEventSynchronize(end));
    CHECK(cuEventElapsedTime(&milliseconds, start, end));
    printf("%.0f\n", milliseconds / 1000);
}

/* The parameter is the megabytes of the kernel's buffer. */
static void autotunes(void)
{
    CUevent start[3], end[3];

    set_up();

    CUdeviceptr data = floats(((size_t)parameter << 18) + COUNT, 1, 0);
    CUstream side = new_stream(0);

    for (int i = 0; i < 3; i++) {
        start[i] = record_new_event(NULL);
        for (int launches = 0; launches <= i; launches++)
            launch(AMPLIFY, COUNT, NULL, ARGUMENTS(&data));
        end[i] = record_new_event(NULL);
    }
    for (int i = 0; i < 3; i++)
        print_seconds(start[i], end[i]);
    print_seconds(start[0], end[2]);

    /* The same events again, around a copy of its own, and a kernel in another stream. */
    CHECK(cuEventRecord(start[0], NULL));
    CHECK(cuMemcpyDtoD(y, x, sizeof(float)));
    saxpy(NAN, side);
    CHECK(cuEventRecord(end[0], NULL));
    print_seconds(start[0], end[0]);
}

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};

static CUmemGenericAllocationHandle new_physical(void)
{
    CUmemGenericAllocationHandle handle;

    CHECK(cuMemCreate(&handle, GRANULE, &on_device, 0));
    return handle;
}

static void allow(CUdeviceptr address, CUmemAccess_flags flags)
{
    CHECK(cuMemSetAccess(address, GRANULE,
                         &(CUmemAccessDesc){.location = on_device.location, .flags = flags}, 1));
}

static CUdeviceptr map(CUmemGenericAllocationHandle handle)
{
    CUdeviceptr address;

    CHECK(cuMemAddressReserve(&address, GRANULE, 0, 0, 0));
    CHECK(cuMemMap(address, GRANULE, 0, handle, 0));
    allow(address, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return address;
}

/* The kernel does not touch it. */
static void mention(CUdeviceptr address, CUstream stream)
{
    launch(NOTHING, 1, stream, ARGUMENTS(&(CUdeviceptr){0}, &address, &(int){0}));
}

/* Of its five launches, only the first and the last have memory that may be read. */
static void mappings(void)
{
    set_up();

    CUmemGenericAllocationHandle handle = new_physical();
    CUdeviceptr address = map(handle);

    mention(address, NULL);
    CHECK(cuCtxSynchronize());
    CHECK(cuMemUnmap(address, GRANULE));
    CHECK(cuMemRelease(handle));
    /* The double gives it the handle that has just been released. */
    CHECK(cuMulticastCreate(&handle, &(CUmulticastObjectProp){.numDevices = 1, .size = GRANULE}));
    mention(map(handle), NULL);
    CHECK(cuMemImportFromShareableHandle(&handle, NULL, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    mention(map(handle), NULL);
    handle = new_physical();
    address = map(handle);
    allow(address, CU_MEM_ACCESS_FLAGS_PROT_NONE);
    mention(address, NULL);
    CHECK(cuMemRelease(handle));
    CHECK(cuMemRetainAllocationHandle(&handle, (void *)address));
    mention(map(handle), NULL);
    print_result();
}

/*
 * It gives up memory that pending launches name but do not touch. With the parameter, they are
 * behind a gate that it opens only afterwards; with 2, behind a kernel, and the gate comes later.
 */
static void gives_up_memory(void)
{
    static float registered[COUNT];
    CUdeviceptr pooled[2];
    void *pinned;

    set_up();

    int *flag = new_flag();
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING), streams[5];
    CUdeviceptr mapped = map(new_physical());

    CHECK(cuMemHostAlloc(&pinned, sizeof registered, 0));
    CHECK(cuMemHostRegister(registered, sizeof registered, 0));
    for (int i = 0; i < 2; i++)
        CHECK(cuMemAllocAsync(&pooled[i], sizeof registered, other));
    CHECK(cuStreamSynchronize(other));

    const CUdeviceptr all[] = {mapped, (CUdeviceptr)pinned, (CUdeviceptr)registered, pooled[0],
                               pooled[1]};

    for (int i = 0; i < 5; i++) {
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
        if (parameter == 1)
            wait_for_flag(streams[i], flag);
        if (parameter == 2)
            launch(SPIN, 1, streams[i], ARGUMENTS(&flag));
        mention(all[i], streams[i]);
        if (parameter == 2)
            wait_for_flag(streams[i], flag);
    }
    CHECK(cuMemFreeAsync(pooled[1], other));
    CHECK(cuMemUnmap(mapped, GRANULE));
    CHECK(cuMemAddressFree(mapped, GRANULE));
    CHECK(cuMemFreeHost(pinned));
    CHECK(cuMemHostUnregister(registered));
    CHECK(cuMemFree(pooled[0]));
    raise_flag(flag);
    print_result();
    for (int i = 0; i < 5; i++)
        REQUIRE(cuMemGetAddressRange(&(CUdeviceptr){0}, &(size_t){0}, all[i]) ==
                CUDA_ERROR_NOT_FOUND);
}

/* Behind a gate, launches name memory that it then takes away in a way that cannot be put off. */
static void withdraws_memory(void)
{
    set_up();

    int *flag = new_flag();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr mapped = map(new_physical());
    void *own = mmap(NULL, GRANULE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(cuMemHostRegister(own, GRANULE, 0));
    wait_for_flag(stream, flag);
    mention(parameter ? mapped : (CUdeviceptr)own, stream);
    allow(mapped, CU_MEM_ACCESS_FLAGS_PROT_NONE);
    CHECK(cuMemHostUnregister(own));
    REQUIRE(munmap(own, GRANULE) == 0);
    raise_flag(flag);
    CHECK(cuStreamSynchronize(stream));
    print_result();
}

/* The launch reaches more mappings than flyrec's share of the queue has entries. */
static void many_mappings(void)
{
    enum {
        PIECES = 24
    };
    CUdeviceptr start;

    set_up();
    CHECK(cuMemAddressReserve(&start, PIECES * GRANULE, 0, 0, 0));
    for (size_t i = 0; i < PIECES; i++) {
        CHECK(cuMemMap(start + i * GRANULE, GRANULE, 0, new_physical(), 0));
        allow(start + i * GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    mention(start, NULL);
    print_result();
}

const struct scenario scenarios[] = {
    {"behind_a_kernel", behind_a_kernel},
    {"burst", burst},
    {"delayed", delayed},
    {"in_many_streams", in_many_streams},
    {"autotunes", autotunes},
    {"mappings", mappings},
    {"gives_up_memory", gives_up_memory},
    {"withdraws_memory", withdraws_memory},
    {"many_mappings", many_mappings},
    {NULL},
};
