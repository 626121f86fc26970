// SPDX-License-Identifier: MIT
#include "shared/api/cuda/calls.h"

/* On x86-64 and AArch64, a function may be called with more arguments than it declares. */
static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *or_refusal(void *found)
{
    return found ? found : (void *)not_supported;
}

void cuda_calls_find(struct cuda_calls *calls, void *(*find)(void *library, const char *symbol),
                     void *library)
{
#define CALL(name, suffix, ...) \
    calls->name = (CUresult(*)(__VA_ARGS__))or_refusal(find(library, #name #suffix));
#include "shared/api/cuda/calls.def"
}
