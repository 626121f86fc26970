// SPDX-License-Identifier: MIT
/* OpenCL's part of every wrapper. */
#pragma once

#include "intercept/call/wrap.h"
#include "intercept/opencl/probing.h"

extern struct function_state function_states[FUNCTION_COUNT];

/* call_admit(), for a call that may have yet to find its real function. */
bool call_prepare(struct call *call, unsigned route);

static ALWAYS_INLINE void *real_function(unsigned route, enum function_index index)
{
    /* Pairs with the release in route_link(). */
    if (route == ROUTE_LINKED && !__atomic_load_n(&routes[route].linked, __ATOMIC_ACQUIRE))
        return NULL;
    return routes[route].real[index];
}

static ALWAYS_INLINE uintptr_t call_idly(enum function_index index, void *real, const void *args)
{
    const struct function *function = &functions[index];
    uintptr_t result = function->invoke(real, args);

    if (index == FN_clSetKernelArg && LIKELY((cl_int)result == CL_SUCCESS))
        probing_note_argument(args);
    else if (function_states[index].duty == DUTY_NOTES)
        probing_note(function, args, result);
    return result;
}

static ALWAYS_INLINE uintptr_t call_wrapped_inline(enum function_index index, unsigned route,
                                                   void *args, const void *caller)
{
    void *real = real_function(route, index);
    struct call call;

    if (call_is_idle(&function_states[index]) && real)
        return call_idly(index, real, args);
    call_init(&call, &functions[index], &function_states[index], args, caller);
    call.route = &routes[route];
    call.real = real;
    if (UNLIKELY(!call_is_usual(&call)) && !call_prepare(&call, route))
        return call.result;
    return call_trace(&functions[index], &call, route == ROUTE_LAYER);
}
