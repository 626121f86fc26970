// SPDX-License-Identifier: MIT
/*
 * Turns the rows of functions.def into C. For each symbol there is an index CU_symbol, a struct
 * symbol_args with its arguments, a type symbol_real, and a struct function that describes it.
 */
#pragma once

#include "inproc/tracer/call/call.h"
#include "shared/api/cuda/driver.h"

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

#define JIT_OPTIONS UINT(numOptions), PTR(CUjit_option *, options), PTR(void **, optionValues)
#define LIBRARY_OPTIONS \
    PTR(CUjit_option *, jitOptions), PTR(void **, jitOptionsValues), UINT(numJitOptions), \
    PTR(CUlibraryOption *, libraryOptions), PTR(void **, libraryOptionValues), UINT(numLibraryOptions)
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
#define FILL(type) DEVICE(dstDevice), NUMBER(type, value), SIZE(N)
#define FILL_2D(type) DEVICE(dstDevice), SIZE(dstPitch), NUMBER(type, value), SIZE(Width), SIZE(Height)
#define STREAM_VALUE(type) STREAM, DEVICE(addr), NUMBER(type, value), UINT(flags)

#define LAUNCH \
    OBJ(CUfunction, f), UINT(gridDimX), UINT(gridDimY), UINT(gridDimZ), UINT(blockDimX), UINT(blockDimY), \
    UINT(blockDimZ), UINT(sharedMemBytes), STREAM, PTR(void **, kernelParams)

#define DEPENDENCIES PTR(const CUgraphNode *, dependencies)
#define NEW_NODE OUT_ADDRESS(CUgraphNode, phGraphNode), GRAPH(hGraph), DEPENDENCIES
#define INSTANCE NEW_OBJ(CUgraphExec, phGraphExec), GRAPH(hGraph)
#define EXEC_NODE OBJ(CUgraphExec, hGraphExec), PTR(CUgraphNode, hNode)

enum cuda_index {
#define CUDA(name, suffix, ...) CU_##name##suffix,
#include "shared/api/cuda/functions.def"
    CUDA_FUNCTION_COUNT,
};

#define CUDA(name, suffix, since, twin, class, handler, ...) \
    struct name##suffix##_args { FOR_EACH(MEMBER, NO_SEPARATOR, name, __VA_ARGS__) }; \
    typedef CUresult name##suffix##_real(FOR_EACH(DECLARE, COMMA, name, __VA_ARGS__)); \
    void cuda_on_##handler(struct call *call);
#include "shared/api/cuda/functions.def"

// clang-format on

extern const struct function cuda_functions[CUDA_FUNCTION_COUNT];

static inline bool call_is(const struct call *call, enum cuda_index index)
{
    return call->function == &cuda_functions[index];
}

/* Like object_claim_state() and object_live_state(). */
void *cuda_claim_state(struct object *object, size_t size);

static ALWAYS_INLINE void *cuda_live_state(enum object_kind kind, const void *handle)
{
    const struct object *object = object_find(kind, handle);

    return object && !object_is_released(object) ? object->cuda_state : NULL;
}

/* For a handler of CLASS_KERNEL: records the call's entry, if the function is selected. */
void cuda_enter(struct call *call);

/* Makes the real call, and returns whether it has succeeded. */
bool cuda_forward(struct call *call);

/* The handle that a successful call has stored through its NEW_OBJ; NULL if it has none. */
void *cuda_result(const struct call *call);

/* Numbers that as a new object, which the program has to release. May be NULL. */
struct object *cuda_number_result(const struct call *call);

/* The call, and then that. */
struct object *cuda_create(struct call *call);

/* The live object with that handle, or else a new one that is not the program's to release. */
struct object *cuda_mention(enum object_kind kind, const void *handle);

/* Makes a call that destroys its first argument, and returns whether it has succeeded. */
bool cuda_destroy(struct call *call);
