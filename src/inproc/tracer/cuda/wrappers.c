// SPDX-License-Identifier: MIT
/* The descriptions of the functions, and their wrappers: one for each function and route. */
#include "inproc/tracer/call/wrap.h"
#include "inproc/tracer/cuda/command.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/probing.h"
#include "inproc/tracer/cuda/routes.h"

static struct function_state states[CUDA_FUNCTION_COUNT];

static bool stream_is_on_wanted_device(const struct call *call)
{
    const struct cuda_stream *stream = stream_of(call, call_queue(call));

    return !stream || context_is_wanted(stream->context);
}

static bool prepare(struct call *call, enum cuda_index index, unsigned route)
{
    if (!call->real)
        call->real = cuda_route_link(index, route);
    /* Only a weak reference, which would be NULL without flyrec, can lack a real function. */
    call->result = CUDA_ERROR_NO_DEVICE;

    void *driver = call->real ? internal_calls_find(call->real) : NULL;

    if (driver)
        cuda_routes_link_all(driver);
    errno = call->saved_errno;
    return call->real && call_admit(call, (struct api_traits){&cuda_api, stream_is_on_wanted_device,
                                                              cuda_idle_handler_mode});
}

static ALWAYS_INLINE void *real_function(enum cuda_index index, unsigned route)
{
    /* Relaxed: see wrap() and cuda_route_link(). */
    return __atomic_load_n(&cuda_real[index][route], __ATOMIC_RELAXED);
}

static ALWAYS_INLINE CUresult wrapped(enum cuda_index index, unsigned route, void *args,
                                      const void *caller)
{
    struct call call;
    call_init(&call, &cuda_functions[index], &states[index], args, caller);
    call.per_thread = route % 2;
    call.real = real_function(index, route);
    if (UNLIKELY(!call_is_usual(&call)) && !prepare(&call, index, route))
        return (CUresult)call.result;
    return (CUresult)call_trace(&cuda_functions[index], &call, false);
}

static __attribute__((noinline)) CUresult any_wrapped(enum cuda_index index, unsigned route,
                                                      void *args, const void *caller)
{
    return wrapped(index, route, args, caller);
}

/* Launches are by far the most frequent calls, so they get specialised code. */
static __attribute__((noinline)) CUresult launch_wrapped(unsigned route, void *args,
                                                         const void *caller)
{
    return wrapped(CU_cuLaunchKernel, route, args, caller);
}

CUresult cuda_call_inside(const struct call *outer, enum cuda_index index, void *args)
{
    return any_wrapped(index, 0, args, outer->caller);
}

void cuda_enter(struct call *call)
{
    if (!call_is_selected(call))
        return;
    if (call_is(call, CU_cuLaunchKernel))
        call_record_entry_of(&cuda_functions[CU_cuLaunchKernel], call);
    else
        call_record_entry(call);
}

// clang-format off

/* A function's wrappers differ only in their route number, so they share the rest of the code. */
#define WRAPPER(symbol, route, ...) \
    static CUresult symbol##_##route(FOR_EACH(DECLARE, COMMA, symbol, __VA_ARGS__)) \
    { \
        symbol##_real *real = \
            call_is_idle(&states[CU_##symbol]) ? real_function(CU_##symbol, route) : NULL; \
        if (real) \
            return real(FOR_EACH(PASS, COMMA, symbol, __VA_ARGS__)); \
        return symbol##_wrapped(route, __builtin_return_address(0), \
            &(struct symbol##_args){FOR_EACH(INITIALISE, COMMA, symbol, __VA_ARGS__)}); \
    }

#define DEFINITIONS(symbol, ...) \
    static const struct parameter_description symbol##_parameters[] = { \
        FOR_EACH(DESCRIBE, NO_SEPARATOR, symbol, __VA_ARGS__) \
    }; \
    static uintptr_t invoke_##symbol(void *real, const void *arguments) \
    { \
        const struct symbol##_args *args = arguments; \
        (void)args; \
        return ((symbol##_real *)real)(FOR_EACH(FROM_ARGS, COMMA, symbol, __VA_ARGS__)); \
    } \
    static ALWAYS_INLINE CUresult symbol##_wrapped(unsigned route, const void *caller, void *args) \
    { \
        return CU_##symbol == CU_cuLaunchKernel ? launch_wrapped(route, args, caller) \
                                                : any_wrapped(CU_##symbol, route, args, caller); \
    } \
    WRAPPER(symbol, 0, __VA_ARGS__) WRAPPER(symbol, 2, __VA_ARGS__) \
    WRAPPER(symbol, 4, __VA_ARGS__) WRAPPER(symbol, 6, __VA_ARGS__) \
    symbol##_real symbol __attribute__((alias(#symbol "_0"), visibility("default")));
_Static_assert(CUDA_ROUTE_COUNT == 8, "a wrapper for each route");

#define PER_THREAD_WRAPPERS(symbol, exported, ...) \
    WRAPPER(symbol, 1, __VA_ARGS__) WRAPPER(symbol, 3, __VA_ARGS__) \
    WRAPPER(symbol, 5, __VA_ARGS__) WRAPPER(symbol, 7, __VA_ARGS__) \
    symbol##_real exported __attribute__((alias(#symbol "_1"), visibility("default")));

#define IF_PER_THREAD(...)
#define IF_PER_THREAD_ptsz(...) __VA_ARGS__
#define IF_PER_THREAD_ptds(...) __VA_ARGS__

#define CUDA(name, suffix, since, per_thread, class, meaning, handler, ...) \
    DEFINITIONS(name##suffix, __VA_ARGS__) \
    IF_PER_THREAD##per_thread(PER_THREAD_WRAPPERS(name##suffix, name##suffix##per_thread, __VA_ARGS__))
#include "shared/api/cuda/functions.def"

const struct function cuda_functions[CUDA_FUNCTION_COUNT] = {
#define CUDA(name, suffix, since, per_thread, class, meaning, handler, ...) \
    {#name, #name EXIT_SUFFIX, cuda_on_##handler, invoke_##name##suffix, name##suffix##_parameters, \
     COUNT_OF(name##suffix##_parameters), CLASS_##class, RETURNS_STATUS, KIND_NONE},
#include "shared/api/cuda/functions.def"
};

#define ON(route, symbol) [route] = symbol##_##route,
void *const cuda_wrappers[CUDA_FUNCTION_COUNT][CUDA_ROUTE_COUNT] = {
#define CUDA(name, suffix, since, per_thread, ...) \
    {ON(0, name##suffix) ON(2, name##suffix) ON(4, name##suffix) ON(6, name##suffix) \
     IF_PER_THREAD##per_thread(ON(1, name##suffix) ON(3, name##suffix) ON(5, name##suffix) ON(7, name##suffix))},
#include "shared/api/cuda/functions.def"
};
