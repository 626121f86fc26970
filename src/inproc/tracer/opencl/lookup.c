// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/lookup.h"

#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/objects/definitions.h"
#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/revisions.h"
#include "inproc/tracer/visit.h"
#include "shared/base/affix.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>

/* Relaxed: the program orders a look-up before its use of the function. */
static bool has_given_untraced;

bool lookup_has_given_untraced(void)
{
    return __atomic_load_n(&has_given_untraced, __ATOMIC_RELAXED);
}

/* Functions that flyrec does not wrap but that change nothing: Direct3D's, and SYCL's queries. */
static bool is_harmless(const char *name)
{
    return strstr(name, "D3D1") || strstr(name, "DX9") ||
           strcmp(name, "clGetDeviceFunctionPointerINTEL") == 0 ||
           strcmp(name, "clGetKernelMaxConcurrentWorkGroupCountINTEL") == 0;
}

static void *give_untraced(const char *name, void *real, const char *reason)
{
    static struct table given;

    if (is_harmless(name) || !(session_is_recording() || visits_are_allowed()))
        return real;
    __atomic_store_n(&has_given_untraced, true, __ATOMIC_RELAXED);
    if (table_is_first(&given, hash_string(HASH_START, name))) {
        define_permanently(&untraced_schema,
                           &(struct untraced_event){.function = string_span(name)});
        session_warn(OBJECT_NONE,
                     "%s is not traced (%s), so what follows may be incomplete or wrong", name,
                     reason);
    }
    return real;
}

/* Returns a wrapper for `real`, or else `real`. `library` is its library's core functions. */
static void *give(const char *name, void *real, const struct route *library,
                  cl_platform_id platform)
{
    enum function_index function = function_revision(library, platform, name);

    if (function == FUNCTION_COUNT)
        return give_untraced(name, real,
                             function_named(name, 0) == FUNCTION_COUNT
                                 ? "flyrec does not know it"
                                 : "the version of its extension is not known");

    void *wrapper = route_find_wrapper(function, real);

    if (!wrapper)
        wrapper = route_add_wrapper(function, real, library);
    return wrapper ? wrapper
                   : give_untraced(name, real, "the program uses too many OpenCL libraries");
}

static void wrap_result(struct call *call, cl_platform_id platform, const char *name)
{
    call_forward(call);

    void *real = (void *)call->result;

    if (real && name && !is_own_code(real))
        call->result = (uintptr_t)give(name, real, call->route, platform);
}

void on_get_function(struct call *call)
{
    wrap_result(call, NULL, ARGS(call, clGetExtensionFunctionAddress)->func_name);
}

/* clIcdGetFunctionAddressForPlatformKHR has the same parameters. */
void on_get_platform_function(struct call *call)
{
    const struct clGetExtensionFunctionAddressForPlatform_args *args = call->args;

    wrap_result(call, args->platform, args->func_name);
}

static bool is_core(const char *name)
{
    enum function_index function = function_named(name, 0);

    return function < FUNCTION_COUNT && function_is_core(function);
}

bool opencl_hooks_symbol(void *handle, const char *name)
{
    if (name[0] != 'c' || name[1] != 'l' || name[2] < 'A' || name[2] > 'Z')
        return false;

    int saved_errno = errno;
    bool hooks;

    /* With RTLD_NEXT and RTLD_DEFAULT the answer depends on the caller. Hook only if it cannot. */
    if (is_core(name))
        hooks = handle != RTLD_NEXT || !find_next_definition(name);
    else if (handle == RTLD_NEXT || starts_with(name, "clIcd") || strstr(name, "Layer"))
        hooks = false;
    else
        hooks = handle != RTLD_DEFAULT || real_dlsym(RTLD_NEXT, name);
    errno = saved_errno;
    return hooks;
}

/* False for a driver that has only the ICD entry points; only a loader looks into one of those. */
static bool is_whole(const struct route *library)
{
    return library->real[FN_clGetPlatformIDs] && library->real[FN_clCreateContext];
}

static void *wrap_core_symbol(void *handle, const char *name, void *real)
{
    void *wrapper = route_find_wrapper(function_named(name, 0), real);
    struct route library;

    if (wrapper)
        return wrapper;
    route_look_up(&library, handle);
    if (!is_whole(&library))
        return real;
    pin_module(real);
    return give(name, real, &library, NULL);
}

/* Other libraries export names that start with "cl" too, and may be linked with a loader. */
static bool is_in_loader_or_driver(const void *address)
{
    static const char *const entries[] = {"clGetPlatformIDs", "clGetExtensionFunctionAddress",
                                          "clIcdGetPlatformIDsKHR"};
    Dl_info module;
    void *library =
        dladdr(address, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    bool has_entry = false;

    for (size_t i = 0; library && i < COUNT_OF(entries) && !has_entry; i++)
        has_entry = same_module(address, real_dlsym(library, entries[i]));
    if (library)
        dlclose(library);
    dlerror();
    return has_entry;
}

static void *wrap_extension_symbol(const char *name, void *real)
{
    struct route library = {0};

    if (!is_in_loader_or_driver(real))
        return real;
    route_look_up_beside(&library, real);
    return is_whole(&library)
               ? give(name, real, &library, NULL)
               : give_untraced(name, real, "it was taken from a driver, past the loader");
}

/* Whether the look-up, which has found an exported wrapper, would find anything without flyrec. */
static bool has_real_symbol(void *handle, const char *name, const void *caller)
{
    enum function_index function = function_named(name, 0);

    /* A library's scope may include a loader that it depends on. The main program's does not. */
    if (handle != RTLD_DEFAULT || same_module(caller, (const void *)getauxval(AT_PHDR)))
        return real_dlsym(RTLD_NEXT, name) != NULL;
    return routes[ROUTE_LINKED].real[function] || route_link(function);
}

void *opencl_dlsym(void *handle, const char *name)
{
    void *found = handle == RTLD_NEXT ? real_dlsym(RTLD_NEXT, name) : next_dlsym(handle, name);
    int saved_errno = errno;

    /* The second look-up fails, and so leaves an error for dlerror(). */
    if (is_own_code(found) && !has_real_symbol(handle, name, __builtin_return_address(0)))
        found = real_dlsym(RTLD_NEXT, name);
    else if (found && !is_own_code(found) && !call_is_in_progress())
        found = is_core(name) ? wrap_core_symbol(handle, name, found)
                              : wrap_extension_symbol(name, found);
    errno = saved_errno;
    return found;
}
