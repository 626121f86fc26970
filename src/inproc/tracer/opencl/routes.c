// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/routes.h"

#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/gather.h"

#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))
#define NOT_IN_DISPATCH SIZE_MAX

struct route routes[ROUTE_COUNT];

static unsigned routes_used = ROUTE_FIRST_LOOKED_UP; /* under the session lock */

static const size_t dispatch_offsets[FUNCTION_COUNT] = {
#define CORE(name, ...) offsetof(cl_icd_dispatch, name),
#define EXTENSION(...) NOT_IN_DISPATCH,
#define REVISED(...) NOT_IN_DISPATCH,
#include "shared/api/opencl/functions.def"
};

bool function_is_core(enum function_index function)
{
    return dispatch_offsets[function] != NOT_IN_DISPATCH;
}

enum function_index function_named(const char *name, enum function_index start)
{
    while (start < FUNCTION_COUNT && strcmp(functions[start].name, name) != 0)
        start++;
    return start;
}

/* Leaves no error behind for the program's dlerror(). */
void route_look_up(struct route *route, void *library)
{
    for (enum function_index i = 0; i < FUNCTION_COUNT; i++) {
        void *real = function_is_core(i) ? real_dlsym(library, functions[i].name) : NULL;

        route->real[i] = is_own_code(real) ? NULL : real;
    }
    dlerror();
}

void route_look_up_beside(struct route *route, const void *address)
{
    Dl_info module;
    void *library =
        dladdr(address, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    /* The handle is kept: flyrec calls into this library until the process ends. */
    if (library)
        route_look_up(route, library);
}

void *route_link(enum function_index function)
{
    void *real = find_next_definition(functions[function].name);
    struct route next, beside = {0};

    if (!real)
        return NULL;
    route_look_up(&next, RTLD_NEXT);
    route_look_up_beside(&beside, real);
    next.real[function] = real;
    for (enum function_index i = 0; i < FUNCTION_COUNT; i++) {
        void *found = next.real[i] ? next.real[i] : beside.real[i];

        /* Relaxed: every thread stores the same. */
        if (found) {
            __atomic_store_n(&routes[ROUTE_LINKED].real[i], found, __ATOMIC_RELAXED);
            __atomic_store_n(&routes[ROUTE_LINKED].wrapped[i], found, __ATOMIC_RELAXED);
        }
    }
    /* Pairs with the acquire in real_function(). */
    __atomic_store_n(&routes[ROUTE_LINKED].linked, true, __ATOMIC_RELEASE);
    return real;
}

void *route_find_wrapper(enum function_index function, const void *real)
{
    void *wrapper = NULL;

    session_lock();
    for (unsigned i = 0; i < routes_used && !wrapper; i++)
        if (i != ROUTE_LAYER && routes[i].wrapped[function] == real)
            wrapper = wrappers[function][i];
    session_unlock();
    return wrapper;
}

void *route_add_wrapper(enum function_index function, void *real, const struct route *like)
{
    unsigned i = ROUTE_FIRST_LOOKED_UP;

    session_lock();
    while (i < routes_used && (routes[i].wrapped[function] || routes[i].real[FN_clGetPlatformIDs] !=
                                                                  like->real[FN_clGetPlatformIDs]))
        i++;
    if (i == routes_used && i < ROUTE_COUNT) {
        memcpy(routes[i].real, like->real, sizeof like->real);
        routes_used++;
    }
    if (i < ROUTE_COUNT)
        routes[i].wrapped[function] = real;
    session_unlock();
    return i < ROUTE_COUNT ? wrappers[function][i] : NULL;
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

    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret)
        return CL_INVALID_VALUE;
    /* There is one layer route, so the calls of a second loader in the process may go unseen. */
    if (installed) {
        gather_forbid();
        return CL_INVALID_VALUE;
    }
    installed = true;
    memcpy(&dispatch, target_dispatch, bytes);
    for (enum function_index i = 0; i < FUNCTION_COUNT; i++) {
        if (dispatch_offsets[i] >= bytes)
            continue;

        void **entry = (void *)((char *)&dispatch + dispatch_offsets[i]);

        routes[ROUTE_LAYER].real[i] = routes[ROUTE_LAYER].wrapped[i] = *entry;
        if (*entry)
            *entry = wrappers[i][ROUTE_LAYER];
    }
    *num_entries_ret = (cl_uint)(bytes / sizeof(void *));
    *layer_dispatch_ret = &dispatch;
    return CL_SUCCESS;
}
