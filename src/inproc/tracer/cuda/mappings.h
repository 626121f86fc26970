// SPDX-License-Identifier: MIT
/*
 * Physical memory that the program maps into reserved addresses itself. An array may lie across
 * mappings that touch. So in `shared_allocations` a run of those is one buffer, which is its first
 * mapping grown to the size of all. Each mapping is still allocated and released by itself.
 */
#pragma once

#include "inproc/tracer/cuda/context.h"

/* Whether all those bytes are mapped, and the context's device has access to them. */
bool mappings_are_accessible(const struct context *context, CUdeviceptr start, uint64_t bytes);
