// SPDX-License-Identifier: MIT
/*
 * Describes OpenCL's commands for the USDT probes. Without a recording flyrec tracks no objects, so
 * it queries the runtime. Kernel arguments cannot be queried, so it keeps notes of those.
 */
#pragma once

#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/probes.h"

/* NULL without memory. `queue` may be NULL. */
struct probed *probing_begin(struct call *call, cl_command_queue queue);

void probing_describe_launch(struct probed *probed, const struct route *route, cl_kernel handle,
                             struct span global_sizes);
/* Also corrects `transfer->bytes` for an image that flyrec does not know. */
void probing_describe_transfer(struct probed *probed, const struct route *route,
                               struct transfer_request *transfer);

enum handler_mode probing_handler_mode(const struct function *function);

/* For a function with HANDLER_NOTES_ONLY, after the call. */
void probing_note(const struct function *function, const void *args, uintptr_t result);

/* What a kernel's arguments were last set to. The program may not set them from two threads. */
struct bindings {
    size_t capacity;
    struct probed_argument {
        const void *word; /* the argument's value if it has the size of a handle, or else NULL */
        bool is_pointer;
    } * list;
};

extern struct table kernel_bindings;

void probing_bind_slowly(cl_kernel kernel, cl_uint index, struct probed_argument binding);

/* The most frequent case of probing_note(). */
static ALWAYS_INLINE void probing_note_argument(const struct clSetKernelArg_args *args)
{
    struct bindings *bindings = table_find(&kernel_bindings, (uintptr_t)args->kernel);
    struct probed_argument binding = {
        .word = args->arg_size == sizeof(cl_mem) && args->arg_value
                    ? (const void *)load_unsigned(args->arg_value, sizeof(cl_mem))
                    : NULL};

    if (LIKELY(bindings && args->arg_index < bindings->capacity))
        bindings->list[args->arg_index] = binding;
    else
        probing_bind_slowly(args->kernel, args->arg_index, binding);
}
