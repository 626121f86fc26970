// SPDX-License-Identifier: MIT
/* Pointers to the driver functions that flyrec itself calls. These calls are never traced. */
#pragma once

#include "shared/api/cuda/driver.h"

struct cuda_calls {
#define CALL(name, suffix, ...) CUresult (*name)(__VA_ARGS__);
#include "shared/api/cuda/calls.def"
};

/* Sets every pointer. A function that `find` does not find returns CUDA_ERROR_NOT_SUPPORTED. */
void cuda_calls_find(struct cuda_calls *calls, void *(*find)(void *library, const char *symbol),
                     void *library);
