// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/routes.h"

#include "inproc/tracer/cuda/context.h"
#include "inproc/tracer/cuda/graph_unroll.h"
#include "inproc/tracer/cuda/hook.h"
#include "inproc/tracer/loader/hook.h"
#include "inproc/tracer/visit.h"

#include <dlfcn.h>
#include <errno.h>

#define FIRST_WITH_PER_THREAD 7000
/* If a form of this function is not traced, any stream may be capturing a graph unseen. */
#define BEGINS_CAPTURE "cuStreamBeginCapture"
#define GRAPH_FUNCTION "cuGraph"
#define DRIVER_NAME "libcuda.so"

void *cuda_real[CUDA_FUNCTION_COUNT][CUDA_ROUTE_COUNT];

static const struct version {
    const char *symbols[2]; /* the plain and the per-thread symbol, which may be equal */
    int since;
} versions[CUDA_FUNCTION_COUNT] = {
#define CUDA(name, suffix, since, per_thread, ...) \
    {{#name #suffix, #name #suffix #per_thread}, since},
#include "shared/api/cuda/functions.def"
};

struct wrapper_choice {
    enum cuda_index function; /* CUDA_FUNCTION_COUNT for none */
    bool per_thread;
};

void *cuda_route_link(enum cuda_index function, unsigned route)
{
    /* Relaxed, as in wrapped(): every thread stores the same. */
    void *real = __atomic_load_n(&cuda_real[function][route], __ATOMIC_RELAXED);

    if (!real && (real = find_next_definition(versions[function].symbols[route]))) {
        pin_module(real);
        __atomic_store_n(&cuda_real[function][route], real, __ATOMIC_RELAXED);
    }
    return real;
}

void cuda_routes_link_all(void *driver)
{
    for (unsigned i = 0; i < CUDA_ROUTES_LINKED * CUDA_FUNCTION_COUNT; i++) {
        unsigned function = i / CUDA_ROUTES_LINKED, route = i % CUDA_ROUTES_LINKED;
        const char *symbol = versions[function].symbols[route];
        void *next = real_dlsym(RTLD_NEXT, symbol), *drivers = real_dlsym(driver, symbol);
        void *real = next ? next : drivers;

        if (real != drivers)
            pin_module(real);
        /* Relaxed, as in cuda_route_link(). */
        if (real && !is_own_code(real))
            __atomic_store_n(&cuda_real[function][route], real, __ATOMIC_RELAXED);
    }
    dlerror();
}

/* Reports each function once, since some programs look a function up for every call. */
static void report_untraced(const char *name, int version, const char *reason)
{
    static struct table reported;
    uint64_t key = hash_string((uint64_t)version, name);

    if (!table_is_first(&reported, key) || !(session_is_recording() || visits_are_allowed()))
        return;
    if (strncmp(name, BEGINS_CAPTURE, strlen(BEGINS_CAPTURE)) == 0)
        captures_count(1);
    if (strncmp(name, GRAPH_FUNCTION, strlen(GRAPH_FUNCTION)) == 0 &&
        (strstr(name, "Exec") || strstr(name, "SetEnabled")))
        graph_unroll_forbid("the program may change it by a function that is not traced");
    if (version)
        session_warn(OBJECT_NONE, "%s of CUDA %d.%d is not traced: %s", name, version / 1000,
                     version % 1000 / 10, reason);
    else
        session_warn(OBJECT_NONE, "%s is not traced: %s", name, reason);
}

static void *wrap(struct wrapper_choice choice, void *real)
{
    for (unsigned route = CUDA_ROUTES_LINKED + choice.per_thread; route < CUDA_ROUTE_COUNT;
         route += 2) {
        void *known = NULL;

        /* Relaxed, as in wrapped(): the program orders a look-up before its calls. */
        if (__atomic_compare_exchange_n(&cuda_real[choice.function][route], &known, real, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
            known == real)
            return cuda_wrappers[choice.function][route];
    }
    report_untraced(cuda_functions[choice.function].name, 0,
                    "the program has too many forms of it");
    return real;
}

static struct wrapper_choice choose_by_symbol(const char *symbol)
{
    bool may_be = symbol[0] == 'c' && symbol[1] == 'u' && symbol[2] >= 'A' && symbol[2] <= 'Z';

    for (unsigned i = 0; may_be && i < 2 * CUDA_FUNCTION_COUNT; i++)
        if (strcmp(versions[i / 2].symbols[i % 2], symbol) == 0)
            return (struct wrapper_choice){i / 2, i % 2};
    return (struct wrapper_choice){.function = CUDA_FUNCTION_COUNT};
}

/* Whether the symbol is a version without a row of a function that has one: "cuLaunchKernel_v9". */
static bool is_unknown_version(const char *symbol)
{
    const char *suffix = strncmp(symbol, "cu", 2) == 0 ? strstr(symbol, "_v") : NULL;

    for (size_t i = 0; suffix && i < CUDA_FUNCTION_COUNT; i++)
        if (strncmp(cuda_functions[i].name, symbol, (size_t)(suffix - symbol)) == 0 &&
            !cuda_functions[i].name[suffix - symbol])
            return choose_by_symbol(symbol).function == CUDA_FUNCTION_COUNT;
    return false;
}

bool cuda_hooks_symbol(const char *name)
{
    return choose_by_symbol(name).function != CUDA_FUNCTION_COUNT || is_unknown_version(name);
}

/* Under WSL the driver is a thin library, which looks up the functions of a second one. */
static bool is_in_driver(const void *address)
{
    Dl_info module;

    return dladdr(address, &module) &&
           strncmp(basename(module.dli_fname), DRIVER_NAME, strlen(DRIVER_NAME)) == 0;
}

void *cuda_dlsym(void *handle, const char *name)
{
    struct wrapper_choice choice = choose_by_symbol(name);
    void *found = next_dlsym(handle, name);
    int saved_errno = errno;

    if (!found)
        return NULL;
    if (choice.function == CUDA_FUNCTION_COUNT) {
        report_untraced(name, 0, "flyrec does not know that version");
    } else if (is_own_code(found)) {
        /* An exported wrapper must not be found unless the driver has that function. */
        found = cuda_route_link(choice.function, choice.per_thread) ? found
                                                                    : real_dlsym(RTLD_NEXT, name);
    } else if (!is_in_driver(__builtin_return_address(0))) {
        pin_module(found);
        found = wrap(choice, found);
    }
    errno = saved_errno;
    return found;
}

/* A name's rows are in the order of their versions. */
static struct wrapper_choice choose_by_version(const char *name, int version, uint64_t flags)
{
    struct wrapper_choice choice = {.function = CUDA_FUNCTION_COUNT};

    for (enum cuda_index i = 0; i < CUDA_FUNCTION_COUNT; i++)
        if (versions[i].since <= version && strcmp(cuda_functions[i].name, name) == 0)
            choice = (struct wrapper_choice){
                i, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) &&
                       version >= FIRST_WITH_PER_THREAD &&
                       strcmp(versions[i].symbols[0], versions[i].symbols[1]) != 0};
    return choice;
}

/* Whether the driver gives the same function for CUDA_KNOWN_VERSION, as it does for most. */
static bool is_as_known(const struct call *call, const void *real)
{
    struct cuGetProcAddress_v2_args args = {0};
    void *known = NULL;

    memcpy(&args, call->args, sizeof(struct cuGetProcAddress_args));
    args.pfn = &known;
    args.cudaVersion = CUDA_KNOWN_VERSION;
    return call->function->invoke(call->real, &args) == CUDA_SUCCESS && known == real;
}

void cuda_on_get_function(struct call *call)
{
    const struct cuGetProcAddress_args *args = call->args;
    void *real = cuda_forward(call) && args->symbol && args->pfn ? *args->pfn : NULL;

    if (!real || is_own_code(real))
        return;

    struct wrapper_choice choice = choose_by_version(args->symbol, args->cudaVersion, args->flags);
    bool is_known = choice.function != CUDA_FUNCTION_COUNT &&
                    (args->cudaVersion <= CUDA_KNOWN_VERSION || is_as_known(call, real));

    if (is_known)
        *args->pfn = wrap(choice, real);
    else if (api_function_named(args->symbol)->class)
        report_untraced(args->symbol, args->cudaVersion, "flyrec does not know that version");
}
