// SPDX-License-Identifier: MIT
/* What OpenCL's handlers share. call_forward() makes the real call, and sets all its results. */
#pragma once

#include "inproc/tracer/call/call.h"
#include "inproc/tracer/opencl/routes.h"

/* Whether a call that flyrec already wraps is now passing through its loader layer as well. */
static ALWAYS_INLINE bool call_passes_layer(void)
{
    return call_context.real && !call_context.through_layer;
}

/* Marks flyrec's own calls outside a wrapper. Afterwards, assign the result to `call_context`. */
static inline struct call_context call_own_begin(const struct route *route)
{
    struct call_context outer = call_context;

    call_context.real = route->real[FN_clGetEventInfo];
    call_context.through_layer = false;
    return outer;
}

/* The body of a wrapper, out of line; see wrap.h. */
uintptr_t call_wrapped(enum function_index index, unsigned route, void *args, const void *caller);

/*
 * Records the call's entry if it is selected. The wrapper does this before the handler runs, except
 * in CLASS_KERNEL, whose handlers must first find out whether the launch is selected.
 */
void call_enter(struct call *call);

/* Forwards a call that releases `object`. Returns whether it dropped the last reference. */
bool call_release(struct call *call, struct object *object);

/* The value of the call's argument that has one of the space-separated `names`, or 0. */
uint64_t argument_named(const struct call *call, const char *names);

/* Answers a clGet*Info query. */
cl_int give_answer(struct span answer, size_t capacity, void *value, size_t *size);

/* Ends a clGet*Info call with flyrec's own answer in place of the runtime's. */
void call_answer(struct call *call, struct span answer);

/* Makes the call return `status` without calling the runtime. */
void call_refuse(struct call *call, cl_int status);
