// SPDX-License-Identifier: MIT
/*
 * Turns the rows of functions.def into C. For each symbol there is an index CU_symbol, a struct
 * symbol_args with its arguments, a type symbol_real, and a struct function that describes it.
 */
#pragma once

#include "inproc/tracer/call/call.h"
#include "shared/api/cuda/parameters.h"

// clang-format off

enum cuda_index {
#define CUDA(name, suffix, ...) CU_##name##suffix,
#include "shared/api/cuda/functions.def"
    CUDA_FUNCTION_COUNT,
};

#define CUDA(name, suffix, since, per_thread, class, meaning, handler, ...) \
    struct name##suffix##_args { FOR_EACH(MEMBER, NO_SEPARATOR, name, __VA_ARGS__) }; \
    typedef CUresult name##suffix##_real(FOR_EACH(DECLARE, COMMA, name, __VA_ARGS__)); \
    void cuda_on_##handler(struct call *call);
#include "shared/api/cuda/functions.def"

// clang-format on

extern const struct function cuda_functions[CUDA_FUNCTION_COUNT];

static inline bool call_is(const struct call *call, enum cuda_index index)
{
    return call->function == &cuda_functions[index];
}

/* The CUDA counterparts of object_claim_state() and object_live_state(). */
void *cuda_claim_state(struct object *object, size_t size);

static ALWAYS_INLINE void *cuda_live_state(enum object_kind kind, const void *handle)
{
    const struct object *object = object_find(kind, handle);

    return object && !object_is_released(object) ? object->cuda_state : NULL;
}

/* For a handler of CLASS_KERNEL: records the call's entry, if the function is selected. */
void cuda_enter(struct call *call);

/*
 * From the handler of `outer`: calls another function as if the program had, through that
 * function's handler. `args` is its struct of arguments. A NULL stream is the legacy one.
 */
CUresult cuda_call_inside(const struct call *outer, enum cuda_index index, void *args);

/* Follows an untimed event of flyrec's own that such calls will name. It is never a leak. */
void cuda_adopt_event(CUevent event);

/* Makes the real call, and returns whether it has succeeded. */
bool cuda_forward(struct call *call);

/* The handle that a successful call has stored through its NEW_OBJ; NULL if it has none. */
void *cuda_result(const struct call *call);

/* Gives cuda_result() a number, as an object that the program must release. May return NULL. */
struct object *cuda_number_result(const struct call *call);

/* Makes the real call, and then returns cuda_number_result(). */
struct object *cuda_create(struct call *call);

/* The live object with that handle, or else a new one that is not the program's to release. */
struct object *cuda_mention(enum object_kind kind, const void *handle);

/* Makes a call that destroys its first argument, and returns whether it has succeeded. */
bool cuda_destroy(struct call *call);
