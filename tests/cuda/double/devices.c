// SPDX-License-Identifier: MIT
/* The devices, which pass for H100s, and access between them. */
#include "double.h"

#include <stdio.h>

#define MEMORY_BYTES (WINDOW_BYTES / 4)

static bool has_peer_access[MAX_DEVICES][MAX_DEVICES];

bool is_device(CUdevice device)
{
    return device >= 0 && device < MAX_DEVICES && device < setting("DOUBLE_DEVICES", 1);
}

CUresult cuDeviceGetCount(int *count)
{
    for (*count = 0; is_device(*count);)
        ++*count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    DEMAND(is_device(ordinal), INVALID_DEVICE);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    DEMAND(is_device(dev), INVALID_DEVICE);
    snprintf(name, (size_t)len, dev ? "second test double" : "test double");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    DEMAND(is_device(dev), INVALID_DEVICE);
    snprintf(pciBusId, (size_t)len, "0000:%02X:00.0", 0x3b + dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    DEMAND(is_device(dev), INVALID_DEVICE);
    *bytes = MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = DEFAULT_SHARED_LIMIT,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = HIGHEST_SHARED_LIMIT,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = HIGHEST_SHARED_LIMIT + 1024,
    };

    DEMAND(is_device(dev), INVALID_DEVICE);
    *pi = attrib < CU_DEVICE_ATTRIBUTE_MAX ? values[attrib] : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    DEMAND(is_device(dev) && is_device(peerDev), INVALID_DEVICE);
    *canAccessPeer = dev != peerDev;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    ENTER();
    DEMAND(current && peerContext, INVALID_CONTEXT);
    DEMAND(current->device != peerContext->device, PEER_ACCESS_UNSUPPORTED);
    DEMAND(!has_peer_access[current->device][peerContext->device], PEER_ACCESS_ALREADY_ENABLED);
    has_peer_access[current->device][peerContext->device] = true;
    return CUDA_SUCCESS;
}

/* Addresses are unified, so the contexts add nothing. */
CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream)
{
    return cuMemcpyAsync(dstDevice, srcDevice, ByteCount, hStream);
}
