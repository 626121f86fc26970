// SPDX-License-Identifier: MIT
/* OpenCL's part of every wrapper. */
#pragma once

#include "inproc/tracer/call/wrap.h"
#include "inproc/tracer/opencl/probing.h"

extern __attribute__((visibility("hidden"))) struct function_state function_states[FUNCTION_COUNT];

/* call_admit(), for a call that may have yet to find its real function. */
bool call_prepare(struct call *call, unsigned route);

static ALWAYS_INLINE void *real_function(unsigned route, enum function_index index)
{
    /* Pairs with the release in route_link(). */
    if (route == ROUTE_LINKED && !__atomic_load_n(&routes[route].linked, __ATOMIC_ACQUIRE))
        return NULL;
    return routes[route].wrapped[index];
}

/* The real function, if the wrapper has nothing to do but to call it; otherwise NULL. */
static ALWAYS_INLINE void *real_if_idle(unsigned route, enum function_index index)
{
    return call_is_idle(&function_states[index]) ? real_function(route, index) : NULL;
}

static ALWAYS_INLINE uintptr_t call_wrapped_inline(enum function_index index, unsigned route,
                                                   void *args, const void *caller)
{
    struct call call;
    call_init(&call, &functions[index], &function_states[index], args, caller);
    call.route = &routes[route];
    call.real = real_function(route, index);
    if (UNLIKELY(!call_is_usual(&call)) && !call_prepare(&call, route))
        return call.result;
    return call_trace(&functions[index], &call, route == ROUTE_LAYER);
}
