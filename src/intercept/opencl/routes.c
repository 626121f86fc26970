// SPDX-License-Identifier: MIT
#include "intercept/opencl/routes.h"

#include "intercept/hook.h"
#include "intercept/opencl/call.h"
#include "intercept/opencl/platform.h"

#include <dlfcn.h>
#include <errno.h>

#define EXPORT __attribute__((visibility("default")))
#define NOT_IN_DISPATCH SIZE_MAX

struct route routes[ROUTE_COUNT];

static unsigned routes_used = ROUTE_FIRST_LOOKED_UP; /* under the session lock */

static const size_t dispatch_offsets[FUNCTION_COUNT] = {
#define CORE(name, ...) offsetof(cl_icd_dispatch, name),
#define EXTENSION(...) NOT_IN_DISPATCH,
#define REVISED(...) NOT_IN_DISPATCH,
#include "schema/opencl/functions.def"
};

static bool is_core(enum function_index function)
{
    return dispatch_offsets[function] != NOT_IN_DISPATCH;
}

/* The first row of that name from `start` on, or FUNCTION_COUNT. */
static enum function_index function_named(const char *name, enum function_index start)
{
    while (start < FUNCTION_COUNT && strcmp(functions[start].name, name) != 0)
        start++;
    return start;
}

/* Leaves no error behind for the program's dlerror(). */
static void look_up_all(struct route *route, void *library)
{
    for (enum function_index i = 0; i < FUNCTION_COUNT; i++) {
        void *real = is_core(i) ? real_dlsym(library, functions[i].name) : NULL;

        route->real[i] = is_own_code(real) ? NULL : real;
    }
    dlerror();
}

static void look_up_beside(struct route *route, const void *real)
{
    Dl_info module;
    void *library =
        dladdr(real, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    /* The handle is kept: flyrec calls into this library until the process ends. */
    if (library)
        look_up_all(route, library);
}

void *route_link(enum function_index function)
{
    void *real = find_next_definition(functions[function].name);
    struct route next, beside = {0};

    if (!real)
        return NULL;
    look_up_all(&next, RTLD_NEXT);
    look_up_beside(&beside, real);
    next.real[function] = real;
    for (enum function_index i = 0; i < FUNCTION_COUNT; i++) {
        void *found = next.real[i] ? next.real[i] : beside.real[i];

        /* Relaxed: every thread stores the same. */
        if (found)
            __atomic_store_n(&routes[ROUTE_LINKED].real[i], found, __ATOMIC_RELAXED);
    }
    /* Pairs with the acquire in real_function(). */
    __atomic_store_n(&routes[ROUTE_LINKED].linked, true, __ATOMIC_RELEASE);
    return real;
}

static void *existing_wrapper(enum function_index function, const void *real)
{
    void *wrapper = NULL;

    session_lock();
    for (unsigned i = 0; i < routes_used && !wrapper; i++)
        if (i != ROUTE_LAYER && routes[i].real[function] == real)
            wrapper = wrappers[function][i];
    session_unlock();
    return wrapper;
}

/* Puts `real` on a route that ends in the same library as `like`. NULL if no route is left. */
static void *new_wrapper(enum function_index function, void *real, const struct route *like)
{
    unsigned i = ROUTE_FIRST_LOOKED_UP;

    session_lock();
    while (i < routes_used && (routes[i].real[function] || routes[i].real[FN_clGetPlatformIDs] !=
                                                               like->real[FN_clGetPlatformIDs]))
        i++;
    if (i == routes_used && i < ROUTE_COUNT) {
        for (enum function_index core = 0; core < FUNCTION_COUNT; core++)
            routes[i].real[core] = is_core(core) ? like->real[core] : NULL;
        routes_used++;
    }
    if (i < ROUTE_COUNT)
        routes[i].real[function] = real;
    session_unlock();
    return i < ROUTE_COUNT ? wrappers[function][i] : NULL;
}

static void *give_up_on(enum function_index function, void *real)
{
    if (session_is_recording())
        session_warn(OBJECT_NONE, "%s is not traced: the program uses too many OpenCL libraries",
                     functions[function].name);
    return real;
}

bool opencl_hooks_symbol(const char *name)
{
    if (name[0] != 'c' || name[1] != 'l')
        return false;

    enum function_index function = function_named(name, 0);

    return function < FUNCTION_COUNT && is_core(function);
}

static void *wrap_symbol(void *handle, enum function_index function, void *real)
{
    void *wrapper = existing_wrapper(function, real);
    struct route library;

    if (wrapper)
        return wrapper;
    look_up_all(&library, handle);
    /* Only a loader asks for a driver that has no entry point but the ICD one. */
    if (!library.real[FN_clGetPlatformIDs] || !library.real[FN_clCreateContext])
        return real;
    pin_module(real);
    wrapper = new_wrapper(function, real, &library);
    return wrapper ? wrapper : give_up_on(function, real);
}

void *opencl_dlsym(void *handle, const char *name)
{
    enum function_index function = function_named(name, 0);
    void *found = next_dlsym(handle, name);
    int saved_errno = errno;

    /* Without an OpenCL library, the exported wrappers must not be found either. */
    if (is_own_code(found) && !routes[ROUTE_LINKED].real[function] && !route_link(function))
        found = real_dlsym(RTLD_NEXT, name);
    else if (found && !is_own_code(found) && !call_is_in_progress())
        found = wrap_symbol(handle, function, found);
    errno = saved_errno;
    return found;
}

enum function_index route_choose_form(const struct route *route, cl_platform_id platform,
                                      const char *name)
{
    enum function_index first = function_named(name, 0);

    if (first < FN_clCommandBarrierWithWaitListKHR || first == FUNCTION_COUNT)
        return first;

    cl_version version = platform ? platform_command_buffer_version(route, platform) : 0;

    if (version >= CL_MAKE_VERSION(0, 9, 5))
        return function_named(name, FN_clCommandBarrierWithWaitListKHR_revised);
    return version && first < FN_clCommandBarrierWithWaitListKHR_revised ? first : FUNCTION_COUNT;
}

static void wrap_extension(struct call *call, cl_platform_id platform, const char *name)
{
    call_forward(call);

    void *real = (void *)call->result;

    if (!real || !name || is_own_code(real))
        return;

    enum function_index function = route_choose_form(call->route, platform, name);

    if (function == FUNCTION_COUNT)
        return;

    void *wrapper = existing_wrapper(function, real);

    if (!wrapper)
        wrapper = new_wrapper(function, real, call->route);
    call->result = (uintptr_t)(wrapper ? wrapper : give_up_on(function, real));
}

void on_get_function(struct call *call)
{
    wrap_extension(call, NULL, ARGS(call, clGetExtensionFunctionAddress)->func_name);
}

void on_get_platform_function(struct call *call)
{
    const struct clGetExtensionFunctionAddressForPlatform_args *args = call->args;

    wrap_extension(call, args->platform, args->func_name);
}

EXPORT cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                             size_t *param_value_size_ret)
{
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;

    if (param_name != CL_LAYER_API_VERSION && param_name != CL_LAYER_NAME)
        return CL_INVALID_VALUE;
    return give_answer(param_name == CL_LAYER_NAME ? string_span("flyrec")
                                                   : (struct span){&version, sizeof version},
                       param_value_size, param_value, param_value_size_ret);
}

EXPORT cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                          cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    static bool installed;
    static cl_icd_dispatch dispatch;
    size_t bytes = min_u64(num_entries * sizeof(void *), sizeof dispatch);

    /* There is one layer route, so a second loader in the process must do without. */
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret || installed)
        return CL_INVALID_VALUE;
    installed = true;
    memcpy(&dispatch, target_dispatch, bytes);
    for (enum function_index i = 0; i < FUNCTION_COUNT; i++) {
        if (dispatch_offsets[i] >= bytes)
            continue;

        void **entry = (void *)((char *)&dispatch + dispatch_offsets[i]);

        routes[ROUTE_LAYER].real[i] = *entry;
        if (*entry)
            *entry = wrappers[i][ROUTE_LAYER];
    }
    *num_entries_ret = (cl_uint)(bytes / sizeof(void *));
    *layer_dispatch_ret = &dispatch;
    return CL_SUCCESS;
}
