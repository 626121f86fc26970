// SPDX-License-Identifier: MIT
/* A captured image as OpenCL describes one. */
#pragma once
#include "shared/api/opencl/headers.h"
#include "tool/cases/capture/case.h"

static inline cl_image_desc image_description(const struct case_argument *image)
{
    cl_mem_object_type type = image->constants[IMAGE_TYPE];
    bool has_height = type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
                      type == CL_MEM_OBJECT_IMAGE3D;

    return (cl_image_desc){
        .image_type = type,
        .image_width = image->pixels[0],
        .image_height = has_height ? image->pixels[1] : 0,
        .image_depth = type == CL_MEM_OBJECT_IMAGE3D ? image->pixels[2] : 0,
        .image_array_size = type == CL_MEM_OBJECT_IMAGE1D_ARRAY   ? image->pixels[1]
                            : type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? image->pixels[2]
                                                                  : 0,
    };
}
