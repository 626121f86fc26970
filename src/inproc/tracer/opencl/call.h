// SPDX-License-Identifier: MIT
/* What OpenCL's handlers share. call_forward() makes the real call, and sets all its results. */
#pragma once

#include "inproc/tracer/call/call.h"
#include "inproc/tracer/opencl/routes.h"

/* A call that came in by another route meets the layer on its way down. */
static ALWAYS_INLINE bool call_passes_layer(void)
{
    return call_context.real && !call_context.through_layer;
}

/* Marks calls that flyrec makes outside any wrapper. Put the result back afterwards. */
static inline struct call_context call_own_begin(const struct route *route)
{
    struct call_context outer = call_context;

    call_context.real = route->real[FN_clGetEventInfo];
    call_context.through_layer = false;
    return outer;
}

/* What a wrapper does; see wrap.h. */
uintptr_t call_wrapped(enum function_index index, unsigned route, void *args, const void *caller);

/*
 * Records the call's entry if it is selected. This precedes the handler, except in CLASS_KERNEL,
 * where the handler first has to find out whether the launch is.
 */
void call_enter(struct call *call);

/*
 * Makes a call that releases `object`, and returns whether that was the program's last reference.
 */
bool call_release(struct call *call, struct object *object);

/* Answers a clGet*Info query. */
cl_int give_answer(struct span answer, size_t capacity, void *value, size_t *size);

/* Ends a clGet*Info call with flyrec's own answer in place of the runtime's. */
void call_answer(struct call *call, struct span answer);

/* Ends a call that returns a status, without the runtime. */
void call_refuse(struct call *call, cl_int status);
