// SPDX-License-Identifier: MIT
/* The handlers that only make the call, and count the objects that it makes and destroys. */
#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/cuda/fault.h"

#include <stdlib.h>

void *cuda_claim_state(struct object *object, size_t size)
{
    if (object && !object->cuda_state)
        object->cuda_state = calloc(1, size);
    return object ? object->cuda_state : NULL;
}

INLINE_ACROSS_FILES bool cuda_forward(struct call *call)
{
    call_invoke(call);
    call->status = (int32_t)call->result;
    if (UNLIKELY(call->status != CUDA_SUCCESS) && status_is_fault(call->status))
        fault_attribute(call->status);
    return call->status == CUDA_SUCCESS;
}

void cuda_on_forward(struct call *call)
{
    cuda_forward(call);
}

void *cuda_result(const struct call *call)
{
    void **result = *(void ***)call_argument(call, OUT_OBJECT);

    return result && call->status == CUDA_SUCCESS ? *result : NULL;
}

struct object *cuda_number_result(const struct call *call)
{
    enum object_kind kind = call->state->first_of[OUT_OBJECT]->object;
    struct object *object = cuda_result(call) ? object_create(kind, cuda_result(call)) : NULL;

    if (object && call->recorded && kind != KIND_MEMORY)
        object_record_creation(kind, object->number, call->caller);
    return object;
}

struct object *cuda_create(struct call *call)
{
    cuda_forward(call);
    return cuda_number_result(call);
}

void cuda_on_create(struct call *call)
{
    cuda_create(call);
}

struct object *cuda_mention(enum object_kind kind, const void *handle)
{
    struct object *object = object_find(kind, handle);

    return !handle || (object && !object_is_released(object)) ? object
                                                              : object_create(kind, handle);
}

void cuda_on_mention(struct call *call)
{
    if (cuda_forward(call))
        cuda_mention(call->state->first_of[OUT_OBJECT]->object, cuda_result(call));
}

/* Count before the call: after it, another thread's new object may get the same handle. */
bool cuda_destroy(struct call *call)
{
    struct object *object = call_subject(call);

    object_add_references(object, -1);
    if (!cuda_forward(call))
        object_add_references(object, 1);
    return call->status == CUDA_SUCCESS;
}

void cuda_on_destroy(struct call *call)
{
    cuda_destroy(call);
}
