// SPDX-License-Identifier: MIT
/* The descriptions of the functions, and their wrappers: one for each function and route. */
#include "inproc/tracer/opencl/idle.h"
#include "inproc/tracer/opencl/wrap.h"

/* These two calls are by far the most frequent, so they get specialised code. */
static uintptr_t launch_wrapped(unsigned route, void *args, const void *caller)
{
    return call_wrapped_inline(FN_clEnqueueNDRangeKernel, route, args, caller);
}
static __attribute__((noinline)) uintptr_t set_argument_wrapped(unsigned route, void *args,
                                                                const void *caller)
{
    return call_wrapped_inline(FN_clSetKernelArg, route, args, caller);
}

static ALWAYS_INLINE bool takes_shortcut(enum function_index index)
{
    return shortcut_of(index) && handler_mode_in(&function_states[index]) == HANDLER_SHORTCUT;
}

/* Not inlined, so that the wrappers need no stack frame for it. */
static __attribute__((noinline)) uintptr_t set_argument_idly(unsigned route, void *args,
                                                             const void *caller)
{
    void *real = real_function(route, FN_clSetKernelArg);
    uintptr_t result;

    return real && idle_shortcut(FN_clSetKernelArg, real, args, &result)
               ? result
               : set_argument_wrapped(route, args, caller);
}

static ALWAYS_INLINE uintptr_t wrapped(enum function_index index, unsigned route, void *args,
                                       const void *caller)
{
    if (index == FN_clSetKernelArg)
        return takes_shortcut(index) ? set_argument_idly(route, args, caller)
                                     : set_argument_wrapped(route, args, caller);

    void *real = takes_shortcut(index) ? real_function(route, index) : NULL;
    uintptr_t result;

    if (real && idle_shortcut(index, real, args, &result))
        return result;
    if (index == FN_clEnqueueNDRangeKernel)
        return launch_wrapped(route, args, caller);
    return call_wrapped(index, route, args, caller);
}

void call_enter(struct call *call)
{
    const struct function *launch = &functions[FN_clEnqueueNDRangeKernel];

    if (!call_is_selected(call))
        return;
    if (call->function == launch)
        call_record_entry_of(launch, call);
    else
        call_record_entry(call);
}

// clang-format off

#define RESULT_KIND(result) RESULT_KIND_ result
#define RESULT_KIND_(kind, type) kind
#define IF_NOTHING(result, nothing, usual) IF_NOTHING_(RESULT_KIND(result), nothing, usual)
#define IF_NOTHING_(kind, nothing, usual) IF_NOTHING__(kind, nothing, usual)
#define IF_NOTHING__(kind, nothing, usual) SECOND(IS_##kind(nothing), usual, )
#define IS_RETURNS_NOTHING(nothing) , nothing

#define DESCRIPTION(name, result, ...) \
    static const struct parameter_description name##_parameters[] = { \
        FOR_EACH(DESCRIBE, NO_SEPARATOR, name, __VA_ARGS__) \
    }; \
    static uintptr_t invoke_##name(void *real, const void *arguments) \
    { \
        const struct name##_args *args = arguments; \
        (void)args; \
        IF_NOTHING(result, , return (uintptr_t)) \
            ((name##_real *)real)(FOR_EACH(FROM_ARGS, COMMA, name, __VA_ARGS__)); \
        IF_NOTHING(result, return 0;, ) \
    }

#define WRAPPER(wrapper, route, name, result, ...) \
    RESULT_TYPE(result) wrapper(FOR_EACH(DECLARE, COMMA, name, __VA_ARGS__)) \
    { \
        name##_real *real = route == ROUTE_LAYER && call_passes_layer() \
            ? routes[ROUTE_LAYER].real[FN_##name] \
            : shortcut_of(FN_##name) ? NULL : real_if_idle(route, FN_##name); \
        if (!real && takes_shortcut(FN_##name) && (real = real_function(route, FN_##name)) && \
            !idle_passes(FN_##name, &(struct name##_args){FOR_EACH(INITIALISE, COMMA, name, __VA_ARGS__)})) \
            real = NULL; \
        if (real) { \
            IF_NOTHING(result, , return) real(FOR_EACH(PASS, COMMA, name, __VA_ARGS__)); \
            IF_NOTHING(result, return;, ) \
        } \
        struct name##_args packed = {FOR_EACH(INITIALISE, COMMA, name, __VA_ARGS__)}; \
        IF_NOTHING(result, , return (RESULT_TYPE(result))) \
            wrapped(FN_##name, route, &packed, __builtin_return_address(0)); \
    }

#define DEFINITIONS(name, result, ...) \
    DESCRIPTION(name, result, __VA_ARGS__) \
    static WRAPPER(name##_1, 1, name, result, __VA_ARGS__) \
    static WRAPPER(name##_2, 2, name, result, __VA_ARGS__) \
    static WRAPPER(name##_3, 3, name, result, __VA_ARGS__) \
    static WRAPPER(name##_4, 4, name, result, __VA_ARGS__) \
    static WRAPPER(name##_5, 5, name, result, __VA_ARGS__) \
    static WRAPPER(name##_0, 0, name, result, __VA_ARGS__)

_Static_assert(ROUTE_COUNT == 6, "a wrapper for each route");

/* The compiler checks each exported function's row against its declaration in the headers. */
#define CORE(name, class, meaning, result, handler, ...) \
    DEFINITIONS(name, result, __VA_ARGS__) \
    name##_real name __attribute__((alias(#name "_0"), visibility("default")));
#define EXTENSION(name, class, meaning, result, handler, ...) DEFINITIONS(name, result, __VA_ARGS__)
#define REVISED(name, class, meaning, result, handler, ...) DEFINITIONS(name##_revised, result, __VA_ARGS__)
#include "shared/api/opencl/functions.def"

#define ROW(name, symbol, class, result, handler) \
    [FN_##symbol] = {#name, #name EXIT_SUFFIX, handler, invoke_##symbol, symbol##_parameters, \
                     COUNT_OF(symbol##_parameters), class, RESULT_KIND(result), \
                     KIND_OF(RESULT_TYPE(result))},

const struct function functions[FUNCTION_COUNT] = {
#define CORE(name, class, meaning, result, handler, ...) ROW(name, name, CLASS_##class, result, handler)
#define EXTENSION(name, class, meaning, result, handler, ...) ROW(name, name, CLASS_##class, result, handler)
#define REVISED(name, class, meaning, result, handler, ...) \
    ROW(name, name##_revised, CLASS_##class, result, handler)
#include "shared/api/opencl/functions.def"
};

#define WRAPPERS(name, ...) [FN_##name] = {name##_0, name##_1, name##_2, name##_3, name##_4, name##_5},

void *const wrappers[FUNCTION_COUNT][ROUTE_COUNT] = {
#define CORE WRAPPERS
#define EXTENSION WRAPPERS
#define REVISED(name, ...) WRAPPERS(name##_revised)
#include "shared/api/opencl/functions.def"
};
