// SPDX-License-Identifier: MIT
#include "inproc/tracer/cuda/functions.h"

#include "inproc/tracer/cuda/context.h"
#include "inproc/tracer/cuda/internal_calls.h"
#include "inproc/tracer/cuda/points.h"
#include "inproc/tracer/points.h"
#include "shared/code/image/prototype.h"

#include <stdlib.h>

#define MAX_PARAMETERS 32768 /* the most that fit, at one byte each */

static bool is_loaded(const struct device_function *function)
{
    const struct cuda_module *module = function->module;

    return module && !object_is_released(module->object) &&
           module->object->number == function->module_number;
}

/* Needs the lock. `module` and `symbol` may be NULL. */
static struct device_function *start_function(const void *handle, struct cuda_module *module,
                                              const char *symbol, bool is_kernel)
{
    struct device_function *function = cuda_live_state(KIND_KERNEL, handle);

    /* Some programs ask again for each launch. A library outlives its functions' handles. */
    if (function && function->module == module && is_loaded(function) && symbol &&
        function->symbol && strcmp(function->symbol, symbol) == 0)
        return function;

    struct object *object = object_create(KIND_KERNEL, handle);

    function = cuda_claim_state(object, sizeof *function);
    if (function && module) {
        object->owner_number = module->object->number;
        object->owner = module->object;
    }
    if (function) {
        free(function->symbol);
        free(function->declared);
        free(function->preparation);
        signature_release(function->layout ? function->layout->signature : NULL);
        *function = (struct device_function){.layout = NULL,
                                             .module = module,
                                             .module_number = module ? module->object->number : 0,
                                             .symbol = symbol ? strdup(symbol) : NULL,
                                             .is_kernel = is_kernel};
    }
    return function;
}

void cuda_on_find_function(struct call *call)
{
    const struct cuModuleGetFunction_args *args = call->args;

    if (!cuda_forward(call) || !cuda_result(call))
        return;
    modules_lock();
    start_function(cuda_result(call), module_find(args->hmod), args->name,
                   call_is(call, CU_cuLibraryGetKernel));
    modules_unlock();
}

void cuda_on_function_of_kernel(struct call *call)
{
    const struct device_function *kernel =
        cuda_live_state(KIND_KERNEL, ARGS(call, cuKernelGetFunction)->kernel);

    if (!cuda_forward(call) || !cuda_result(call))
        return;
    modules_lock();
    if (kernel && is_loaded(kernel))
        start_function(cuda_result(call), kernel->module, kernel->symbol, false);
    modules_unlock();
}

/* The array may be longer than the list. */
void cuda_on_list_functions(struct call *call)
{
    const struct cuModuleEnumerateFunctions_args *args = call->args;
    bool are_kernels = call_is(call, CU_cuLibraryEnumerateKernels);
    unsigned count = 0;

    if (!cuda_forward(call) || !args->functions)
        return;
    if (are_kernels)
        cu.cuLibraryGetKernelCount(&count, (CUlibrary)args->mod);
    else
        cu.cuModuleGetFunctionCount(&count, args->mod);
    modules_lock();
    for (size_t i = 0; i < min_u64(count, args->numFunctions); i++)
        start_function(args->functions[i], module_find(args->mod), NULL, are_kernels);
    modules_unlock();
}

/* `*is_kernel` says which to try first, and then which it is. NULL if it is neither. */
static const char *ask_for_symbol(CUfunction handle, bool *is_kernel)
{
    const char *symbol = NULL;

    for (int tries = 0; tries < 2; tries++, *is_kernel = !*is_kernel)
        if ((*is_kernel ? cu.cuKernelGetName(&symbol, (CUkernel)handle)
                        : cu.cuFuncGetName(&symbol, handle)) == CUDA_SUCCESS)
            return symbol;
    return NULL;
}

/*
 * No call gives the number of parameters, so ask until an index is an invalid value. That status
 * also stands for any other refusal, so the symbol must agree that there are none.
 */
static struct cuda_layout *ask_for_slots(CUfunction handle, const struct device_function *function,
                                         size_t *count)
{
    struct cuda_layout *layout = calloc(1, sizeof *layout);
    size_t offset, size;

    for (*count = 0; layout && *count < MAX_PARAMETERS; ++*count) {
        CUresult status = function->is_kernel
                              ? cu.cuKernelGetParamInfo((CUkernel)handle, *count, &offset, &size)
                              : cu.cuFuncGetParamInfo(handle, *count, &offset, &size);

        if (status == CUDA_ERROR_INVALID_VALUE
                ? !*count && prototype_has_parameters(function->symbol)
                : status != CUDA_SUCCESS) {
            layout->is_unknown = true;
            layout->may_change = status != CUDA_ERROR_NOT_SUPPORTED;
            layout->unsupported =
                layout->may_change
                    ? "the driver did not say what its parameters are"
                    : "the driver does not say what its parameters are; that needs CUDA 12.4";
            *count = 0;
        }
        if (status != CUDA_SUCCESS)
            break;

        struct cuda_layout *grown =
            realloc(layout, sizeof *layout + (*count + 1) * sizeof(struct slot));

        if (!grown) {
            free(layout);
            return NULL;
        }
        layout = grown;
        layout->slots[*count] = (struct slot){.offset = (uint32_t)offset, .size = (uint32_t)size};
        layout->bytes = max_u64(layout->bytes, offset + size);
        layout->most_encoded +=
            sizeof(struct argument) + max_u64(size, sizeof(struct object_argument));
    }
    return layout;
}

static void explain_missing_arguments(const char *name, const char *reason)
{
    static bool explained; /* under the lock */

    if (!explained)
        session_warn(OBJECT_NONE, "%s is shown without arguments: %s", name, reason);
    explained = true;
}

static enum slot_use use_of(const struct parameter *parameter, size_t size)
{
    if (size == sizeof(CUdeviceptr) && parameter->role != ROLE_VALUE)
        return parameter->role == ROLE_UNKNOWN ? SLOT_UNTYPED_WORD : SLOT_POINTER;
    return size < sizeof(CUdeviceptr) || scalar_is_real(parameter->element.scalar) ? SLOT_NUMBER
                                                                                   : SLOT_STRUCT;
}

/* Classifies the slots by their declared types, which --type does not change. Modifies `text`. */
static void find_uses(struct cuda_layout *layout, char *text, size_t count)
{
    struct parameter *declared = count ? malloc(parameters_size(text)) : NULL;

    if (declared)
        parameters_parse(text, declared);
    for (size_t i = 0; i < count; i++)
        layout->slots[i].use = use_of(declared ? &declared[i] : &layout->signature->parameters[i],
                                      layout->slots[i].size);
    free(declared);
}

/* Needs the lock. It takes over `layout`. */
static const struct cuda_layout *intern(struct cuda_layout *layout, size_t count)
{
    struct signature *signature = (struct signature *)layout->signature;

    for (struct signature_attachment *other = signature->attachments; other; other = other->next) {
        const struct cuda_layout *known = (struct cuda_layout *)other;

        if (known->is_unknown == layout->is_unknown && known->build == layout->build &&
            memcmp(known->slots, layout->slots, count * sizeof(struct slot)) == 0) {
            free(layout);
            return known;
        }
    }
    layout->attachment.next = signature->attachments;
    signature->attachments = &layout->attachment;
    return layout;
}

/* The caller gets a reference to the layout's signature. */
static const struct cuda_layout *read_layout(CUfunction handle,
                                             const struct device_function *function)
{
    static const struct cuda_module unknown;
    const struct cuda_module *module = function->module ? function->module : &unknown;
    size_t count;
    struct cuda_layout *layout = ask_for_slots(handle, function, &count);
    char *name = prototype_name(function->symbol);
    bool is_declared = function->declared && parameters_count(function->declared) == count;
    char *parameters = !layout ? NULL
                       : is_declared
                           ? strdup(function->declared)
                           : prototype_parameters(function->symbol, module->declarations, count);
    const struct signature *signature =
        name && parameters ? signature_intern(name, function->symbol, parameters, module->hash, "")
                           : NULL;

    if (signature && layout->is_unknown)
        explain_missing_arguments(name, layout->unsupported);
    else if (signature && strstr(parameters, "CUtensorMap"))
        layout->unsupported = "a tensor map holds addresses in a form that is not documented";
    if (signature)
        find_uses(layout, parameters, count);
    free(name);
    free(parameters);
    if (!signature) {
        free(layout);
        return NULL;
    }
    layout->signature = signature;
    layout->program = module->hash;
    layout->build = module->build;
    layout->has_points = points_are_wanted() && cuda_has_points(handle, function->is_kernel);
    return intern(layout, count);
}

/* Needs the lock. */
static struct device_function *identify(CUfunction handle)
{
    struct device_function *function = cuda_live_state(KIND_KERNEL, handle);
    bool is_kernel = function && function->is_kernel, loaded = function && is_loaded(function);

    if (loaded && function->symbol)
        return function;

    /* With no known module, only the name can show that the handle has been reused. */
    const char *symbol = handle ? ask_for_symbol(handle, &is_kernel) : NULL;

    if (!symbol)
        return NULL;
    if (loaded)
        function->symbol = strdup(symbol);
    else if (!function || function->module || !function->symbol ||
             strcmp(function->symbol, symbol) != 0)
        function = start_function(handle, NULL, symbol, is_kernel);
    return function && function->symbol ? function : NULL;
}

/*
 * Lazy loading in the launch would count as time on the device, and the driver need not know the
 * parameters before it. It may block, so call it without the lock. `known` may be NULL.
 */
static void load_now(CUfunction handle, const struct device_function *known)
{
    bool is_kernel = known && known->is_kernel;

    if (!handle || (!(known && is_loaded(known)) && !ask_for_symbol(handle, &is_kernel)))
        return;
    if (!is_kernel || cu.cuKernelGetFunction(&handle, (CUkernel)handle) == CUDA_SUCCESS)
        cu.cuFuncLoad(handle);
}

static __attribute__((noinline)) const struct cuda_layout *
find_layout(CUfunction handle, const struct cuda_module **module)
{
    const struct device_function *known = cuda_live_state(KIND_KERNEL, handle);
    struct internal_calls calls = internal_calls_begin(NULL);

    if (known && is_loaded(known))
        module_describe(known->module);
    if (!known || !PEEK(known->layout) || (known->module && !is_loaded(known)))
        load_now(handle, known);
    modules_lock();

    struct device_function *function = identify(handle);
    bool is_first = function && !function->layout;
    const struct cuda_layout *layout = is_first   ? read_layout(handle, function)
                                       : function ? function->layout
                                                  : NULL;

    /* Pairs with the acquire in layout_of(). */
    if (is_first && layout && !layout->may_change)
        __atomic_store_n(&function->layout, layout, __ATOMIC_RELEASE);
    *module = function ? function->module : NULL;
    modules_unlock();
    if (is_first && layout && layout->has_points && function->module)
        module_define_points(function->module);
    internal_calls_end(&calls);
    return layout;
}

INLINE_ACROSS_FILES const struct cuda_layout *layout_of(CUfunction handle,
                                                        const struct cuda_module **module)
{
    const struct device_function *function = cuda_live_state(KIND_KERNEL, handle);
    /* Pairs with the release in find_layout(). */
    const struct cuda_layout *layout =
        function ? __atomic_load_n(&function->layout, __ATOMIC_ACQUIRE) : NULL;

    if (UNLIKELY(!layout || !is_loaded(function)))
        return find_layout(handle, module);
    *module = function->module;
    return layout;
}

void flyrec_python_declare_kernel(CUfunction handle, const char *parameters)
{
    modules_lock();

    struct device_function *function = cuda_live_state(KIND_KERNEL, handle);

    if (function && !function->declared)
        function->declared = strdup(parameters);
    modules_unlock();
}

struct preparation *preparation_of(CUfunction handle)
{
    modules_lock();

    struct device_function *function = identify(handle);

    if (function && !function->preparation)
        function->preparation = calloc(1, sizeof *function->preparation);
    modules_unlock();
    return function ? function->preparation : NULL;
}
