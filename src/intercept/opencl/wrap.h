// SPDX-License-Identifier: MIT
/* The body of every wrapper. It is inline so that the most frequent calls can have their own. */
#pragma once

#include "intercept/opencl/encode.h"

#include <errno.h>

extern struct function_state function_states[FUNCTION_COUNT];

/*
 * For a first call, or one inside another. If it is not to be traced, makes it and returns
 * false.
 */
bool call_prepare(struct call *call, unsigned route);

void call_record_entry(struct call *call);

static ALWAYS_INLINE void call_record_entry_of(const struct function *function, struct call *call)
{
    call->start = clock_now();
    call->recorded = true;
    encode_entry(function, call);
}

static ALWAYS_INLINE void *real_function(unsigned route, enum function_index index)
{
    /* Pairs with the release in route_link(). */
    if (route == ROUTE_LINKED && !__atomic_load_n(&routes[route].linked, __ATOMIC_ACQUIRE))
        return NULL;
    return routes[route].real[index];
}

static ALWAYS_INLINE uintptr_t call_wrapped_inline(enum function_index index, unsigned route,
                                                   void *args, const void *caller)
{
    const struct function *function = &functions[index];
    struct function_state *state = &function_states[index];
    struct call_context outer = call_context;
    struct call call;

    /* Member by member: an initialiser would clear the whole struct first. */
    call.function = function;
    call.state = state;
    call.route = &routes[route];
    call.real = real_function(route, index);
    call.args = args;
    call.caller = caller;
    call.errno_address = &errno;
    call.saved_errno = errno;
    call.recorded = false;
    call.status = CL_SUCCESS;
    call.start = call.result = call.result_count = 0;
    call.created = NULL;
    call.argument = OBJECT_NONE;

    /*
     * The acquire pairs with the release in describe_once(), which only a recording process
     * runs.
     */
    if (UNLIKELY(!call.real || outer.real || !__atomic_load_n(&state->ready, __ATOMIC_ACQUIRE)) &&
        !call_prepare(&call, route))
        return call.result;

    call_context.real = call.real;
    call_context.through_layer = route == ROUTE_LAYER;
    if (function->class != CLASS_KERNEL && state->selection.succeeded)
        call_record_entry_of(function, &call);
    function->handler(&call);
    /* Where only failures are wanted, the entry is written once the call is known to be one. */
    if (UNLIKELY(!call.recorded && call.status != CL_SUCCESS && state->selection.failed))
        call_record_entry(&call);
    /* Setting an argument waits for nothing, so no other thread can have caused its return. */
    if (call.recorded)
        encode_exit(function, &call,
                    function->class == CLASS_ARGUMENT ? clock_now_unordered() : clock_now());
    call_context = outer;
    errno = call.saved_errno;
    return call.result;
}
