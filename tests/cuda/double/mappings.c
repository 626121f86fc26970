// SPDX-License-Identifier: MIT
/* Reserved addresses, physical memory and multicast objects, and the mappings between them. */
#include "double.h"

#define MAX_HANDLES 1024

/* A handle is an index plus one, and is given out again once it is released and unmapped. */
static struct physical {
    size_t bytes;
    unsigned references, mappings;
    bool is_multicast;
} physicals[MAX_HANDLES];

static struct physical *physical_of(CUmemGenericAllocationHandle handle)
{
    return handle - 1 < MAX_HANDLES && physicals[handle - 1].references ? &physicals[handle - 1]
                                                                        : NULL;
}

static CUresult add_physical(CUmemGenericAllocationHandle *handle, size_t bytes, bool is_multicast)
{
    ENTER();

    size_t i = 0;

    while (i < MAX_HANDLES && (physicals[i].references || physicals[i].mappings))
        i++;
    DEMAND(i < MAX_HANDLES, OUT_OF_MEMORY);
    physicals[i] = (struct physical){.bytes = bytes, .references = 1, .is_multicast = is_multicast};
    *handle = i + 1;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    *granularity = GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    ENTER();
    DEMAND(size && size % GRANULE == 0 && addr % GRANULE == 0, INVALID_VALUE);

    char *own = fresh(size + GRANULE, GRANULE), *hint = (char *)addr;
    bool heeds = !getenv("DOUBLE_IGNORES_HINTS") && (size_t)(hint - WINDOW) < WINDOW_BYTES &&
                 !block_at(hint, true) && !block_at(hint, false);

    *ptr = (CUdeviceptr)add_block(heeds ? hint : own + (own == hint ? GRANULE : 0), size, RESERVED)
               ->start;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    ENTER();

    struct block *block = block_at((void *)ptr, true);

    DEMAND(block && !block_at((void *)ptr, false), INVALID_VALUE);
    block->place = NOWHERE;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    DEMAND(size % GRANULE == 0 && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
               prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
           INVALID_VALUE);
    return add_physical(handle, size, false);
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *mcHandle,
                           const CUmulticastObjectProp *prop)
{
    return add_physical(mcHandle, prop->size, true);
}

/* The other process has shared a multicast object, as NCCL's first rank does. */
CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    return add_physical(handle, GRANULE, true);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    ENTER();

    const struct block *block = block_at(addr, false);

    DEMAND(block && block->place == MAPPED, INVALID_VALUE);
    *handle = block->handle;
    physicals[*handle - 1].references++;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER();
    DEMAND(physical_of(handle), INVALID_VALUE);
    physical_of(handle)->references--;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    ENTER();

    struct physical *physical = physical_of(handle);

    DEMAND(block_at((void *)ptr, true) && !block_at((void *)ptr, false) && physical &&
               size <= physical->bytes,
           INVALID_VALUE);

    struct block *block = add_block((void *)ptr, size, MAPPED);

    block->handle = handle;
    block->is_multicast = physical->is_multicast;
    block->lacks_access = true;
    physical->mappings++;
    return CUDA_SUCCESS;
}

/* The mapping at `at`, if that is before `end`. */
static struct block *mapping_at(CUdeviceptr at, CUdeviceptr end)
{
    struct block *block = at < end ? block_at((void *)at, false) : NULL;

    return block && block->place == MAPPED ? block : NULL;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    ENTER();
    DEMAND(count == 1, INVALID_VALUE);
    for (struct block *block = mapping_at(ptr, ptr + size); block;
         block = mapping_at((CUdeviceptr)block->start + block->bytes, ptr + size))
        block->lacks_access = desc->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr)
{
    ENTER();

    const struct block *block = block_at((void *)ptr, false);

    DEMAND(block && block->place == MAPPED, INVALID_VALUE);
    *flags =
        block->lacks_access ? CU_MEM_ACCESS_FLAGS_PROT_NONE : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    ENTER();
    for (struct block *block = mapping_at(ptr, ptr + size); block;
         block = mapping_at((CUdeviceptr)block->start + block->bytes, ptr + size)) {
        block->place = NOWHERE;
        physicals[block->handle - 1].mappings--;
    }
    return CUDA_SUCCESS;
}
