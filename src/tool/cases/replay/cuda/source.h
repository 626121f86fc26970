// SPDX-License-Identifier: MIT
/* What --source means for CUDA. */
#pragma once

#include "shared/base/basics.h"
#include "util/text.h"

/* A fatbin, a cubin or PTX as it is; anything else as nvcc compiles it. `options` may be NULL. */
bool cuda_image_from(const char *path, const char *options, struct text *image,
                     struct error *error);
