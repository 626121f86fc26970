// SPDX-License-Identifier: MIT
/* Modules, libraries, and their functions and variables. */
#include "double.h"

#include <stdio.h>
#include <sys/stat.h>

#define SCOPE "flyrec_scope_1"
#define MAX_STAND_INS 32

/* A variable that the host's kernels do not have. It gets its memory when it is first asked for. */
struct variable {
    struct variable *next;
    const struct image_variable *declared;
    char *start;
};

struct CUmod_st {
    struct CUfunc_st *functions;
    unsigned count, capacity;
    struct image image;
    struct variable *variables;
    CUdevice device;
    CUmodule views[MAX_DEVICES]; /* of a library */
};

/* The next module has the handles of the last that was unloaded. */
static CUmodule unloaded;

static bool loads_lazily(void)
{
    const char *mode = getenv("CUDA_MODULE_LOADING");

    return !mode || strcmp(mode, "EAGER") != 0;
}

static void load_function(CUfunction function)
{
    if (!function->is_loaded)
        pretend_ms(setting("DOUBLE_LOAD_MS", 0));
    function->is_loaded = true;
}

static CUdevice current_device(void)
{
    return current ? current->device : 0;
}

static CUmodule new_module(const struct image *image, CUdevice device, bool is_library)
{
    CUmodule module = unloaded ? unloaded : NEW(struct CUmod_st, .capacity = 0);

    unloaded = NULL;
    if (!module->functions || module->capacity < image->kernel_count + MAX_STAND_INS / 2) {
        module->capacity = (unsigned)image->kernel_count + MAX_STAND_INS;
        module->functions = must_allocate(module->capacity * sizeof *module->functions);
    }
    *module = (struct CUmod_st){.functions = module->functions,
                                .capacity = module->capacity,
                                .image = *image,
                                .device = device};
    for (const struct image_kernel *kernel = image->kernels; kernel; kernel = kernel->next) {
        size_t count = kernel->count;

        module->functions[module->count++] = (struct CUfunc_st){
            .symbol = kernel->symbol,
            .body = host_kernel_named(kernel->symbol),
            .count = count,
            .bytes = count ? kernel->offsets[count - 1] + kernel->sizes[count - 1] : 0,
            .offsets = kernel->offsets,
            .sizes = kernel->sizes,
            .is_kernel = is_library,
            .is_loaded = !loads_lazily(),
            .shared_limit = DEFAULT_SHARED_LIMIT,
            .module = module};
    }
    return module;
}

static CUresult load(CUmodule *loaded, const void *bytes, bool is_library)
{
    struct image image;

    ENTER();
    DEMAND(bytes, INVALID_VALUE);
    DEMAND(image_read(bytes, &image), INVALID_IMAGE);
    for (const struct image_kernel *kernel = image.kernels; kernel; kernel = kernel->next)
        for (size_t i = 0; i < kernel->count; i++)
            DEMAND(kernel->offsets[i] + kernel->sizes[i] <= MAX_PARAMETER_BYTES, INVALID_PTX);
    for (const struct image_variable *each = image.variables; each; each = each->next)
        if (each->initial && host_variable_named(each->symbol))
            memcpy(host_variable_named(each->symbol), each->initial, sizeof(float));
    *loaded = new_module(&image, current_device(), is_library);
    for (CUdevice device = 0; is_library && is_device(device); device++)
        (*loaded)->views[device] = new_module(&image, device, false);
    return CUDA_SUCCESS;
}

/* The function itself, or the one that a library's kernel has on the device. */
static CUfunction on_device(CUfunction function, CUdevice device)
{
    CUmodule module = function->module;

    return function->is_kernel ? &module->views[device]->functions[function - module->functions]
                               : function;
}

CUresult bind_launch(struct launch *launch, CUdevice device)
{
    CUfunction function = on_device(launch->function, device);

    DEMAND(function->module->device == device, INVALID_HANDLE);
    load_function(function);
    launch->device = device;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    *mode = loads_lazily() ? CU_MODULE_LAZY_LOADING : CU_MODULE_EAGER_LOADING;
    return CUDA_SUCCESS;
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction function)
{
    DEMAND(function && !function->is_kernel, INVALID_HANDLE);
    *state =
        function->is_loaded ? CU_FUNCTION_LOADING_STATE_LOADED : CU_FUNCTION_LOADING_STATE_UNLOADED;
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    ENTER();
    DEMAND(function && !function->is_kernel, INVALID_HANDLE);
    load_function(function);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                            CUjit_option *options, void **optionValues)
{
    return load(module, image, false);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return load(module, image, false);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin)
{
    return load(module, fatCubin, false);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    struct stat about;
    FILE *file = stat(fname, &about) == 0 ? fopen(fname, "rbe") : NULL;

    DEMAND(file, FILE_NOT_FOUND);

    char *image = must_allocate((size_t)about.st_size + 1);

    image[fread(image, 1, (size_t)about.st_size, file)] = 0;
    fclose(file);

    CUresult status = load(module, image, false);

    free(image);
    return status;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned numLibraryOptions)
{
    return load((CUmodule *)library, code, true);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    ENTER();
    unloaded = hmod;
    return finish_all();
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return cuModuleUnload((CUmodule)library);
}

static CUfunction function_in(CUmodule module, const char *symbol)
{
    for (unsigned i = 0; symbol && i < module->count; i++)
        if (strcmp(module->functions[i].symbol, symbol) == 0)
            return &module->functions[i];
    return NULL;
}

/* The kernel whose symbol is in DOUBLE_STAND_IN runs under any name that the module lacks. */
CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    CUfunction stand_in = function_in(hmod, getenv("DOUBLE_STAND_IN"));

    *hfunc = function_in(hmod, name);
    if (!*hfunc && stand_in && hmod->count < hmod->capacity) {
        *hfunc = &hmod->functions[hmod->count++];
        **hfunc = *stand_in;
        (*hfunc)->symbol = strdup(name);
        for (CUdevice device = 0; device < MAX_DEVICES && hmod->views[device]; device++)
            TRY(cuModuleGetFunction(&stand_in, hmod->views[device], name));
    }
    DEMAND(*hfunc, NOT_FOUND);
    if (!(*hfunc)->is_kernel)
        (*hfunc)->is_loaded = true;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    return cuModuleGetFunction((CUfunction *)pKernel, (CUmodule)library, name);
}

CUresult cuLibraryGetModule(CUmodule *pMod, CUlibrary library)
{
    *pMod = ((CUmodule)library)->views[current_device()];
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    DEMAND(kernel && ((CUfunction)kernel)->is_kernel, INVALID_HANDLE);
    *pFunc = on_device((CUfunction)kernel, current_device());
    load_function(*pFunc);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule mod)
{
    *count = mod->count;
    return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned numFunctions, CUmodule mod)
{
    for (size_t i = 0; i < numFunctions && i < mod->count; i++)
        functions[i] = &mod->functions[i];
    return CUDA_SUCCESS;
}

static char *memory_of(CUmodule module, const struct image_variable *declared)
{
    for (const struct variable *known = module->variables; known; known = known->next)
        if (known->declared == declared)
            return known->start;

    char *start = add_block(fresh(declared->bytes, 256), declared->bytes, DEVICE)->start;

    run_on_device(&(struct work){.kind = declared->initial ? COPY : FILL,
                                 .to = start,
                                 .from = declared->initial,
                                 .bytes = declared->bytes,
                                 .unit = 1});
    module->variables =
        NEW(struct variable, .next = module->variables, .declared = declared, .start = start);
    return start;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name)
{
    ENTER();

    const struct image_variable *declared = hmod->image.variables;

    while (declared && strcmp(declared->symbol, name) != 0)
        declared = declared->next;
    DEMAND(declared, NOT_FOUND);

    void *on_host = strcmp(name, SCOPE) == 0 ? host_scope() : host_variable_named(name);

    if (dptr)
        *dptr = (CUdeviceptr)(on_host ? on_host : memory_of(hmod, declared));
    if (bytes)
        *bytes = declared->bytes;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc)
{
    DEMAND(hfunc && !hfunc->is_kernel, INVALID_HANDLE);
    *hmod = hfunc->module;
    return CUDA_SUCCESS;
}

/* The functions for one kind of handle refuse the other, though a launch takes both. */
static CUresult name_of(const char **name, CUfunction function, bool is_kernel)
{
    DEMAND(setting("DOUBLE_VERSION", 13000) >= 12030, NOT_SUPPORTED);
    DEMAND(function && function->is_kernel == is_kernel, INVALID_HANDLE);
    *name = function->symbol;
    return CUDA_SUCCESS;
}

static CUresult parameter_of(CUfunction function, bool is_kernel, size_t index, size_t *offset,
                             size_t *size)
{
    DEMAND(setting("DOUBLE_VERSION", 13000) >= 12040, NOT_SUPPORTED);
    DEMAND(function && function->is_kernel == is_kernel, INVALID_HANDLE);
    DEMAND(index < function->count, INVALID_VALUE);
    DEMAND(on_device(function, current_device())->is_loaded || !getenv("DOUBLE_HIDES_UNLOADED"),
           INVALID_VALUE);
    *offset = function->offsets[index];
    *size = function->sizes[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    return name_of(name, hfunc, false);
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc)
{
    return name_of(name, (CUfunction)hfunc, true);
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize)
{
    return parameter_of(func, false, paramIndex, paramOffset, paramSize);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t paramIndex, size_t *paramOffset,
                              size_t *paramSize)
{
    return parameter_of((CUfunction)kernel, true, paramIndex, paramOffset, paramSize);
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    DEMAND(!hfunc->is_kernel, INVALID_HANDLE);
    if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_SUCCESS;
    DEMAND(value <= HIGHEST_SHARED_LIMIT, INVALID_VALUE);
    hfunc->shared_limit = value;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    DEMAND(!hfunc->is_kernel, INVALID_HANDLE);
    *pi = attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? hfunc->shared_limit
          : attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK       ? 1024
                                                                    : 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetCacheConfig(CUfunction hfunc, CUfunc_cache config)
{
    return hfunc->is_kernel ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}
