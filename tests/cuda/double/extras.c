// SPDX-License-Identifier: MIT
/* Tensor maps, and the events of a whole context. */
#include "double.h"

/* The form is not documented, so this one hides the address. */
CUresult cuTensorMapReplaceAddress(CUtensorMap *tensorMap, void *globalAddress)
{
    tensorMap->opaque[3] = ~(uintptr_t)globalAddress;
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType,
                                cuuint32_t tensorRank, void *globalAddress,
                                const cuuint64_t *globalDim, const cuuint64_t *globalStrides,
                                const cuuint32_t *boxDim, const cuuint32_t *elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill)
{
    *tensorMap = (CUtensorMap){{tensorDataType, tensorRank, globalDim[0]}};
    return cuTensorMapReplaceAddress(tensorMap, globalAddress);
}

/* These two give the right order by waiting, which the driver's do not. */
CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
    TRY(cuCtxSynchronize());
    return cuEventRecord(hEvent, CU_STREAM_LEGACY);
}

CUresult cuCtxWaitEvent(CUcontext hCtx, CUevent hEvent)
{
    return cuEventSynchronize(hEvent);
}
