// SPDX-License-Identifier: MIT
/* Allocations, copies and fills. */
#include "double.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static struct block *blocks;

static sigjmp_buf way_out;

struct block *block_at(const void *address, bool reserved)
{
    for (struct block *block = blocks; block; block = block->next)
        if (block->place && (block->place == RESERVED) == reserved &&
            (size_t)((const char *)address - block->start) < block->bytes)
            return block;
    return NULL;
}

struct block *add_block(void *start, size_t bytes, enum place place)
{
    return blocks = NEW(struct block, .next = blocks, .start = start, .bytes = bytes,
                        .place = place, .context = current);
}

static void on_fault(int signal)
{
    siglongjmp(way_out, signal);
}

static void run_unguarded(const struct work *work)
{
    const struct launch *launch = &work->launch;
    void *arguments[MAX_HOST_PARAMETERS];

    if (work->kind == COPY)
        memmove(work->to, work->from, work->bytes);
    for (size_t at = 0; work->kind == FILL && at < work->bytes; at += work->unit)
        memcpy(work->to + at, &work->value, work->unit);
    if (work->kind != KERNEL)
        return;
    for (size_t i = 0; i < launch->function->count; i++)
        arguments[i] = (char *)launch->packed + launch->function->offsets[i];
    host_kernel_run(launch->function->body, launch->grid, launch->block, arguments);
}

void run_on_device(const struct work *work)
{
    struct sigaction earlier;

    if (work->kind == KERNEL) {
        log_kernel(&work->launch);
        if (!work->launch.function->body)
            return;
    }
    if (work->source &&
        (!work->source->place || work->source->is_multicast || work->source->lacks_access)) {
        fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        return;
    }
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &earlier);
    mprotect(WINDOW, WINDOW_BYTES, PROT_READ | PROT_WRITE);
    if (sigsetjmp(way_out, true))
        fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    else
        run_unguarded(work);
    mprotect(WINDOW, WINDOW_BYTES, PROT_NONE);
    sigaction(SIGSEGV, &earlier, NULL);
}

/* Each process has other addresses. */
char *fresh(size_t bytes, size_t alignment)
{
    static uintptr_t next;

    if (!next) {
        if (mmap(WINDOW, WINDOW_BYTES, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
                 0) != WINDOW)
            abort();
        next = (uintptr_t)WINDOW + (uintptr_t)(getpid() % 500) * 32 * GRANULE;
    }
    next = (next + alignment - 1) / alignment * alignment + bytes;
    return (char *)(next - bytes);
}

/* A freed block's address is used again. Each process finds other uninitialised bytes in it. */
static CUresult allocate(CUdeviceptr *address, size_t bytes)
{
    struct block **link = &blocks, *block;

    DEMAND(bytes, INVALID_VALUE);
    DEMAND(bytes < WINDOW_BYTES / 4, OUT_OF_MEMORY);
    while ((block = *link) &&
           (block->place || block->bytes != bytes ||
            (size_t)(block->start - WINDOW) > WINDOW_BYTES || block_at(block->start, false)))
        link = &block->next;
    if (block)
        *link = block->next;
    *address =
        (CUdeviceptr)add_block(block ? block->start : fresh(bytes, 256), bytes, DEVICE)->start;
    run_on_device(&(struct work){.kind = FILL,
                                 .to = (char *)*address,
                                 .bytes = bytes,
                                 .unit = 1,
                                 .value = 1 + (unsigned)getpid() % 100});
    return CUDA_SUCCESS;
}

static CUresult release(const void *address, bool pinned)
{
    struct block *block = block_at(address, false);

    DEMAND(block && block->start == address && (block->place == PINNED) == pinned, INVALID_VALUE);
    block->place = NOWHERE;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    ENTER();
    DEMAND(current, INVALID_CONTEXT);
    TRY(check_not_capturing());
    return allocate(dptr, bytesize);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                            unsigned ElementSizeBytes)
{
    *pPitch = (WidthInBytes + 511) / 512 * 512;
    return cuMemAlloc_v2(dptr, *pPitch * Height);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    ENTER();
    TRY(find_stream(&hStream));

    struct block *block = add_block(fresh(bytesize, 256), bytesize, DEVICE);

    block->is_of_pool = true;
    *dptr = (CUdeviceptr)block->start;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    ENTER();
    TRY(find_stream(&hStream));
    if (hStream->capture)
        return CUDA_SUCCESS;

    const struct block *block = block_at((void *)dptr, false);

    TRY(release((void *)dptr, false));
    /* It is freed in the stream's order, so earlier copies there still find it. */
    for (struct work *work = hStream->first; work; work = work->next)
        work->source = work->source == block ? NULL : work->source;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    ENTER();
    TRY(check_not_capturing());

    const struct block *block = block_at((void *)dptr, false);

    if (!block || !block->is_of_pool)
        TRY(finish_all());
    return dptr ? release((void *)dptr, false) : CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    ENTER();
    *dptr = (CUdeviceptr)add_block(calloc(1, bytesize), bytesize, MANAGED)->start;
    return CUDA_SUCCESS;
}

/* To pin memory waits for the device, as the programming guide warns. */
CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    ENTER();
    TRY(check_not_capturing());
    TRY(finish_all());
    *pp = add_block(calloc(1, bytesize), bytesize, PINNED)->start;
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags)
{
    ENTER();
    add_block(p, bytesize, PINNED);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    ENTER();
    DEMAND(block_at(p, false) && !getenv("DOUBLE_MAPS_NOTHING"), INVALID_VALUE);
    *pdptr = (CUdeviceptr)p;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p)
{
    ENTER();
    return release(p, true);
}

CUresult cuMemHostUnregister(void *p)
{
    return cuMemFreeHost(p);
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTER();

    const struct block *block = block_at((const void *)ptr, false);

    DEMAND(block, INVALID_VALUE);
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(CUmemorytype *)data = block->place == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
        *(CUdeviceptr *)data = ptr;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)data = block->context;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)data = block->context ? block->context->device : 0;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    ENTER();

    const struct block *block = block_at((void *)dptr, false);

    DEMAND(block, NOT_FOUND);
    *pbase = (CUdeviceptr)block->start;
    *psize = block->bytes;
    return CUDA_SUCCESS;
}

static CUresult check_range(const char *start, size_t bytes)
{
    const struct block *first = block_at(start, false), *last = block_at(start + bytes - 1, false);

    if (!first)
        return (size_t)(start - WINDOW) < WINDOW_BYTES || !start ? CUDA_ERROR_INVALID_VALUE
                                                                 : CUDA_SUCCESS;
    return first == last || (last && first->place == MAPPED && last->place == MAPPED)
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

/* Even in a stream, it blocks if it is to pageable memory, or from the host to the host. */
static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream,
                     bool blocks_anyway)
{
    ENTER();
    TRY(find_stream(&stream));
    DEMAND(bytes, INVALID_VALUE);
    TRY(check_range((char *)to, bytes));
    TRY(check_range((char *)from, bytes));

    const struct block *target = block_at((void *)to, false),
                       *source = block_at((void *)from, false);
    bool is_variable = (void *)from == host_variable_named("gain"),
         to_variable = (void *)to == host_variable_named("gain");
    bool from_host = source ? source->place == PINNED : !is_variable;
    bool waits = blocks_anyway || (!target && !to_variable) ||
                 (from_host && target && target->place == PINNED);
    struct work work = {
        .kind = COPY, .to = (char *)to, .from = (char *)from, .bytes = bytes, .source = source};

    if (waits)
        DEMAND(!stream->capture, STREAM_CAPTURE_UNSUPPORTED);
    if (waits)
        TRY(check_not_capturing());
    if (!source && !is_variable && !stream->capture)
        work.from = work.staged = memcpy(must_allocate(bytes), work.from, bytes);
    TRY(submit(stream, &work));
    return waits ? finish_stream(stream) : CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    return copy(dst, src, ByteCount, NULL, true);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    return copy(dst, src, ByteCount, hStream, false);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    return copy(dstDevice, (CUdeviceptr)srcHost, ByteCount, NULL, true);
}

CUresult cuMemcpyDtoH_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    return copy((CUdeviceptr)dstHost, srcDevice, ByteCount, NULL, true);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
    return copy(dstDevice, srcDevice, ByteCount, NULL, false);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                              CUstream hStream)
{
    return copy(dstDevice, (CUdeviceptr)srcHost, ByteCount, hStream, false);
}

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    return copy((CUdeviceptr)dstHost, srcDevice, ByteCount, hStream, false);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    return copy(dstDevice, srcDevice, ByteCount, hStream, false);
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attrs, size_t *attrsIdxs, size_t numAttrs,
                               CUstream hStream)
{
    for (size_t i = 0; i < count; i++)
        TRY(copy(dsts[i], srcs[i], sizes[i], hStream, false));
    return CUDA_SUCCESS;
}

/* It holds floats. */
struct CUarray_st {
    size_t pitch;
    CUdeviceptr data;
};

CUresult cuArrayCreate_v2(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    *pHandle =
        NEW(struct CUarray_st, pAllocateArray->Width * pAllocateArray->NumChannels * sizeof(float));
    return cuMemAlloc_v2(&(*pHandle)->data, (*pHandle)->pitch * pAllocateArray->Height);
}

CUresult cuArrayDestroy(CUarray hArray)
{
    return cuMemFree_v2(hArray->data);
}

#define ROW(copy, end, y)                                                                   \
    ((copy)->end##XInBytes +                                                                \
     ((copy)->end##MemoryType == CU_MEMORYTYPE_ARRAY                                        \
          ? (copy)->end##Array->data + ((copy)->end##Y + (y)) * (copy)->end##Array->pitch   \
          : ((copy)->end##MemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)(copy)->end##Host \
                                                           : (copy)->end##Device) +         \
                ((copy)->end##Y + (y)) * (copy)->end##Pitch))

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *pCopy)
{
    for (size_t y = 0; y < pCopy->Height; y++)
        TRY(cuMemcpy(ROW(pCopy, dst, y), ROW(pCopy, src, y), pCopy->WidthInBytes));
    return CUDA_SUCCESS;
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *pCopy, CUstream hStream)
{
    DEMAND(pCopy->Depth == 1, NOT_SUPPORTED);
    for (size_t y = 0; y < pCopy->Height; y++)
        TRY(cuMemcpyAsync(ROW(pCopy, dst, y), ROW(pCopy, src, y), pCopy->WidthInBytes, hStream));
    return CUDA_SUCCESS;
}

static CUresult fill(CUdeviceptr to, unsigned value, size_t unit, size_t count, CUstream stream)
{
    ENTER();
    TRY(find_stream(&stream));

    TRY(check_range((char *)to, unit * count));
    return submit(
        stream,
        &(struct work){
            .kind = FILL, .to = (char *)to, .bytes = unit * count, .unit = unit, .value = value});
}

CUresult cuMemsetD32_v2(CUdeviceptr dstDevice, unsigned ui, size_t N)
{
    return fill(dstDevice, ui, sizeof ui, N, NULL);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream)
{
    return fill(dstDevice, ui, sizeof ui, N, hStream);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    return fill(dstDevice, uc, sizeof uc, N, hStream);
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream)
{
    return fill(dstDevice, us, sizeof us, N, hStream);
}

#define FILL_ROWS(name, type)                                                            \
    CUresult name(CUdeviceptr to, size_t pitch, type value, size_t width, size_t height, \
                  CUstream stream)                                                       \
    {                                                                                    \
        for (size_t y = 0; y < height; y++)                                              \
            TRY(fill(to + y * pitch, value, sizeof value, width, stream));               \
        return CUDA_SUCCESS;                                                             \
    }

FILL_ROWS(cuMemsetD2D8Async, unsigned char)
FILL_ROWS(cuMemsetD2D16Async, unsigned short)
FILL_ROWS(cuMemsetD2D32Async, unsigned)

CUresult cuMemsetD2D16_v2(CUdeviceptr dstDevice, size_t dstPitch, unsigned short us, size_t Width,
                          size_t Height)
{
    for (size_t y = 0; y < Height; y++)
        TRY(fill(dstDevice + y * dstPitch, us, sizeof us, Width, NULL));
    return CUDA_SUCCESS;
}
