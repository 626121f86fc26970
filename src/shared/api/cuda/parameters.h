// SPDX-License-Identifier: MIT
/* The macros that spell parameters in CUDA's functions.def. */
#pragma once

#include "shared/api/cuda/driver.h"
#include "shared/api/parameters.h"

// clang-format off

#define INT(name)               VAL(int, name)
#define SIZE(name)              VAL(size_t, name)
#define UINT(name)              (IN_VALUE, unsigned, name, "u32", 0, name)
#define NUMBER(type, name)      (IN_VALUE, type, name, "u64", 0, name)
#define WIDE(name)              NUMBER(unsigned long long, name)
#define DEVICE(name)            PTR(CUdeviceptr, name)
#define GRAPH(name)             PTR(CUgraph, name)
#define OUT_ADDRESS(type, name) (OUT_FIXED, type *, name, "pointer", sizeof(type), name)
#define NEW_OBJ(type, name)     (OUT_OBJECT, type *, name, "object", 0, name)
#define BY_VALUE(type, name)    (UNRECORDED, type, name, "", 0, name)
#define STREAM                  OBJ(CUstream, hStream)

#define JIT_OPTIONS PUBLIC(UINT(numOptions)), PTR(CUjit_option *, options), PTR(void **, optionValues)
#define LIBRARY_OPTIONS \
    PTR(CUjit_option *, jitOptions), PTR(void **, jitOptionsValues), PUBLIC(UINT(numJitOptions)), \
    PTR(CUlibraryOption *, libraryOptions), PTR(void **, libraryOptionValues), PUBLIC(UINT(numLibraryOptions))
#define LINK_INPUT PTR(CUlinkState, state), VAL(CUjitInputType, type)
#define VARIABLE(type, module) OUT_ADDRESS(CUdeviceptr, dptr), OUT(size_t, bytes), OBJ(type, module), STR(name)

#define TENSOR \
    PTR(CUtensorMap *, tensorMap), VAL(CUtensorMapDataType, tensorDataType), UINT(tensorRank), \
    PTR(void *, globalAddress), PTR(const uint64_t *, globalDim), PTR(const uint64_t *, globalStrides)
#define TENSOR_STRIDES PTR(const uint32_t *, elementStrides), VAL(CUtensorMapInterleave, interleave)
#define TENSOR_ACCESS \
    VAL(CUtensorMapSwizzle, swizzle), VAL(CUtensorMapL2promotion, l2Promotion), VAL(CUtensorMapFloatOOBfill, oobFill)

#define FROM_HOST PTR(const void *, srcHost)
#define TO_HOST PTR(void *, dstHost)
#define FROM_ARRAY OBJ(CUarray, srcArray), SIZE(srcOffset)
#define TO_ARRAY OBJ(CUarray, dstArray), SIZE(dstOffset)
#define PEERS DEVICE(dstDevice), OBJ(CUcontext, dstContext), DEVICE(srcDevice), OBJ(CUcontext, srcContext)
#define BATCH_OF_COPIES \
    PTR(CUdeviceptr *, dsts), PTR(CUdeviceptr *, srcs), PTR(size_t *, sizes), SIZE(count), \
    PTR(CUmemcpyAttributes *, attrs), PTR(size_t *, attrsIdxs), SIZE(numAttrs)
#define BATCH_OF_RANGES PTR(CUdeviceptr *, dptrs), PTR(size_t *, sizes), SIZE(count)
#define PREFETCHES PTR(CUmemLocation *, prefetchLocs), PTR(size_t *, prefetchLocIdxs), SIZE(numPrefetchLocs)
#define MULTICAST PTR(CUmemGenericAllocationHandle, mcHandle)
#define FILL(type) DEVICE(dstDevice), NUMBER(type, value), SIZE(N)
#define FILL_2D(type) DEVICE(dstDevice), SIZE(dstPitch), NUMBER(type, value), SIZE(Width), SIZE(Height)
#define STREAM_VALUE(type) STREAM, DEVICE(addr), NUMBER(type, value), PUBLIC(UINT(flags))

#define LAUNCH \
    OBJ(CUfunction, f), PUBLIC(UINT(gridDimX)), PUBLIC(UINT(gridDimY)), PUBLIC(UINT(gridDimZ)), \
    PUBLIC(UINT(blockDimX)), PUBLIC(UINT(blockDimY)), PUBLIC(UINT(blockDimZ)), PUBLIC(UINT(sharedMemBytes)), STREAM, \
    PTR(void **, kernelParams)

#define DEPENDENCIES PTR(const CUgraphNode *, dependencies)
#define NEW_NODE OUT_ADDRESS(CUgraphNode, phGraphNode), GRAPH(hGraph), DEPENDENCIES
#define INSTANCE NEW_OBJ(CUgraphExec, phGraphExec), GRAPH(hGraph)
#define EXEC_NODE OBJ(CUgraphExec, hGraphExec), PTR(CUgraphNode, hNode)

/* The kind of object that a type is a handle, or a pointer to a handle, of. */
#define KIND_OF(type) _Generic((type *)0, default: KIND_NONE, \
    IS_A(CUcontext, KIND_CONTEXT), IS_A(CUstream, KIND_QUEUE), IS_A(CUevent, KIND_MARK), \
    IS_A(CUmodule, KIND_PROGRAM), IS_A(CUlibrary, KIND_PROGRAM), IS_A(CUfunction, KIND_KERNEL), \
    IS_A(CUkernel, KIND_KERNEL), IS_A(CUarray, KIND_MEMORY), IS_A(CUmipmappedArray, KIND_MEMORY), \
    IS_A(CUgraph, KIND_GRAPH), IS_A(CUgraphExec, KIND_BATCH))
#define IS_A(handle, kind) handle *: kind, handle **: kind

// clang-format on
