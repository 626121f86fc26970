// SPDX-License-Identifier: MIT
/*
 * What OpenCL's wrappers do while nothing is recorded. A visit or a tool on the probes may come at
 * any time, and no query returns a kernel's arguments, or tells which handles are still valid. So
 * the handlers that make, change and release objects run as ever. Commands are not followed, and
 * of their events only those that the program got during a visit, since flyrec may stand in for
 * them. Callbacks are always followed: flyrec must not wait inside one, nor behind one.
 */
#pragma once

#include "inproc/tracer/objects/blocks.h"
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/kernels.h"

enum handler_mode idle_handler_mode(const struct function *function);

/* From now on clFinish runs its handler between visits too. Takes the session lock. */
void idle_follow_finishes(void);

/* The functions of HANDLER_SHORTCUT. They are frequent, and their handlers would cost too much. */
enum shortcut {
    SHORTCUT_NONE,
    SHORTCUT_ARGUMENT,
    SHORTCUT_EVENT,
    SHORTCUT_RETAIN,
    SHORTCUT_RELEASE,
};

static ALWAYS_INLINE enum shortcut shortcut_of(enum function_index index)
{
    switch (index) {
    case FN_clSetKernelArg:
        return SHORTCUT_ARGUMENT;
    case FN_clRetainEvent:
    case FN_clReleaseEvent:
    case FN_clGetEventInfo:
    case FN_clGetEventProfilingInfo:
        return SHORTCUT_EVENT;
    case FN_clRetainContext:
    case FN_clRetainCommandQueue:
    case FN_clRetainMemObject:
    case FN_clRetainProgram:
    case FN_clRetainKernel:
        return SHORTCUT_RETAIN;
    case FN_clReleaseContext:
    case FN_clReleaseCommandQueue:
    case FN_clReleaseMemObject:
    case FN_clReleaseProgram:
    case FN_clReleaseKernel:
        return SHORTCUT_RELEASE;
    default:
        return SHORTCUT_NONE;
    }
}

/*
 * Notes an argument ahead of the call, if it is like the last one that the runtime accepted: a
 * number of the same size, or a buffer that the program holds. Returns whether it has.
 */
static ALWAYS_INLINE bool idle_note_argument(const struct clSetKernelArg_args *args)
{
    /* A program mostly sets several arguments of one kernel in a row. Entries are never freed. */
    static __thread struct object *recent __attribute__((tls_model("initial-exec")));
    struct object *object = recent;

    /* Relaxed, as in object_guess(). */
    if (UNLIKELY(!object || __atomic_load_n(&object->key, __ATOMIC_RELAXED) !=
                                object_key(KIND_KERNEL, args->kernel)))
        recent = object = object_guess(KIND_KERNEL, args->kernel);

    struct kernel *kernel = object ? object->state : NULL;
    struct argument_value *value = kernel_argument(kernel, args->arg_index);

    if (UNLIKELY(!value || kernel->instrumented || !args->arg_value))
        return false;
    if (LIKELY(value->kind == ARGUMENT_BYTES && value->size == args->arg_size)) {
        if (LIKELY(args->arg_size == 4))
            memcpy(value->bytes, args->arg_value, 4);
        else if (args->arg_size == 8 &&
                 kernel->signature->parameters[args->arg_index].role == ROLE_VALUE)
            memcpy(value->bytes, args->arg_value, 8);
        else
            return false;
        return true;
    }
    if (value->kind != ARGUMENT_MEMORY || args->arg_size != sizeof(cl_mem))
        return false;
    object = object_guess(KIND_MEMORY, (void *)load_unsigned(args->arg_value, sizeof(cl_mem)));

    const struct memory *memory = object ? object->state : NULL;

    if (UNLIKELY(!memory || memory->kind != MEMORY_BUFFER || object_is_released(object) ||
                 blocks_are_in_use()))
        return false;
    value->memory = memory;
    value->number = object->number;
    value->offset = 0;
    return true;
}

/* Whether nothing is left to do but the real call, which the wrapper can then jump to. */
static ALWAYS_INLINE bool idle_passes(enum function_index index, const void *args)
{
    if (shortcut_of(index) == SHORTCUT_ARGUMENT)
        return idle_note_argument(args);
    if (shortcut_of(index) != SHORTCUT_EVENT)
        return false;

    const struct object *event = object_find(KIND_EVENT, *(void *const *)args);

    return !event || object_is_released(event);
}

/* Makes a call that adds `change` to the program's references. */
static ALWAYS_INLINE uintptr_t idle_count(const struct function *function, void *real, void *args,
                                          struct object *object, int32_t change)
{
    /* As in call_release(), the count comes first. Setting `real` marks the call as in progress, so
     * that it is not counted again if it passes through flyrec's layer too. */
    object_add_references(object, change);
    call_context.real = real;

    uintptr_t result = function->invoke(real, args);

    call_context.real = NULL;
    if (UNLIKELY((cl_int)result != CL_SUCCESS))
        object_add_references(object, -change);
    return result;
}

/* For what idle_passes() has left. Makes the call and sets `result`; or returns false if the
 * handler has to. */
static ALWAYS_INLINE bool idle_shortcut(enum function_index index, void *real, void *args,
                                        uintptr_t *result)
{
    const struct function *function = &functions[index];
    enum shortcut shortcut = shortcut_of(index);
    struct object *object = object_find(function->parameters[0].object, *(void **)args);

    if (shortcut == SHORTCUT_ARGUMENT) {
        const struct clSetKernelArg_args *set = args;
        struct kernel *kernel = object ? object->state : NULL;

        if (UNLIKELY(!kernel || kernel->instrumented))
            return false;
        *result = function->invoke(real, args);
        if (LIKELY((cl_int)*result == CL_SUCCESS))
            kernel_note_argument(kernel, set->arg_index, set->arg_size, set->arg_value);
    } else if (shortcut == SHORTCUT_EVENT) {
        return false;
    } else {
        /* Relaxed: see object_is_released(). */
        if (!object || call_context.real ||
            (shortcut == SHORTCUT_RELEASE &&
             __atomic_load_n(&object->references, __ATOMIC_RELAXED) <= 1))
            return false;
        *result = idle_count(function, real, args, object, shortcut == SHORTCUT_RETAIN ? 1 : -1);
    }
    return true;
}
