// SPDX-License-Identifier: MIT
/* The dlsym hook's part for CUDA. */
#pragma once

#include <stdbool.h>

bool cuda_hooks_symbol(const char *name);
void *cuda_dlsym(void *handle, const char *name);
