// SPDX-License-Identifier: MIT
/* CUDA arrays, as images. Copies give their widths in bytes, so a byte counts as a pixel. */
#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/memory.h"
#include "inproc/tracer/sites/sites.h"

#include <stdio.h>

/* Block-compressed and planar formats count as one byte for each channel. */
static size_t channel_bytes(CUarray_format format)
{
    if (format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32 ||
        format == CU_AD_FORMAT_FLOAT)
        return 4;
    return format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16 ||
                   format == CU_AD_FORMAT_HALF
               ? 2
               : 1;
}

static void describe(const struct call *call, struct object *object,
                     const CUDA_ARRAY3D_DESCRIPTOR *array)
{
    struct memory *image = memory_start(object, cuda_result(call), MEMORY_IMAGE);

    if (!image)
        return;
    image->pixel_bytes = 1;
    image->pixels[0] = array->Width * array->NumChannels * channel_bytes(array->Format);
    image->pixels[1] = max_u64(array->Height, 1);
    image->pixels[2] = max_u64(array->Depth, 1);
    image->bytes = image->pixels[0] * image->pixels[1] * image->pixels[2];
    snprintf(image->shape, sizeof image->shape, "%zu%s%.0zu%s%.0zu", array->Width,
             array->Height ? "x" : "", array->Height, array->Depth ? "x" : "", array->Depth);
    /* Kernels write arrays through surfaces, which flyrec does not see. */
    if (session_inspects)
        memory_assume_written(image);
    if (call->recorded)
        memory_record_allocation(image, site_of(call->caller));
}

static struct object *create(struct call *call)
{
    struct object *object = cuda_create(call);

    if (call->status != CUDA_SUCCESS && call->recorded)
        memory_record_failed_allocation(call->caller);
    return object;
}

void cuda_on_create_array(struct call *call)
{
    const CUDA_ARRAY_DESCRIPTOR *array = ARGS(call, cuArrayCreate_v2)->pAllocateArray;
    struct object *object = create(call);

    if (object)
        describe(call, object,
                 &(CUDA_ARRAY3D_DESCRIPTOR){.Width = array->Width,
                                            .Height = array->Height,
                                            .Depth = 0,
                                            .Format = array->Format,
                                            .NumChannels = array->NumChannels});
}

void cuda_on_create_array_3d(struct call *call)
{
    struct object *object = create(call);

    if (object)
        describe(call, object, ARGS(call, cuArray3DCreate_v2)->pAllocateArray);
}

void cuda_on_destroy_array(struct call *call)
{
    const struct memory *image = object_live_state(KIND_MEMORY, *(void **)call->args);
    bool records = image && call->recorded;
    struct release_event event =
        records ? memory_release_event(image, site_of(call->caller)) : (struct release_event){0};

    if (cuda_destroy(call) && records)
        memory_record_release(&event);
}
