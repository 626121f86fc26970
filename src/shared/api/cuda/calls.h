// SPDX-License-Identifier: MIT
/* The driver as flyrec calls it. The calls are never traced. */
#pragma once

#include "shared/api/cuda/driver.h"

struct cuda_calls {
#define CALL(name, suffix, ...) CUresult (*name)(__VA_ARGS__);
#include "shared/api/cuda/calls.def"
};

/* Fills in all: a function that `find` lacks answers CUDA_ERROR_NOT_SUPPORTED. */
void cuda_calls_find(struct cuda_calls *calls, void *(*find)(void *library, const char *symbol),
                     void *library);
