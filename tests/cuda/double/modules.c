// SPDX-License-Identifier: MIT
/*
 * Modules, libraries and launches. The layouts of parameters are read from the cubin that nvcc
 * made.
 */
#include "double.h"

#include <elf.h>
#include <stdio.h>
#include <zstd.h>

#define SCOPE "flyrec_scope_1"
#define MAX_FUNCTIONS 32
#define PARAMETER_INFO 0x17
#define DEFAULT_SHARED_LIMIT (48 << 10)
#define AT(type, base, offset) (*(const type *)(const void *)((const char *)(base) + (offset)))

int LZ4_decompress_safe(const char *source, char *target, int bytes, int capacity);

struct CUmod_st {
    struct CUfunc_st functions[MAX_FUNCTIONS];
    unsigned count;
    bool has_scope;
    CUmodule view; /* of a library */
};

/* The next module has the handles of the last that was unloaded. */
static CUmodule unloaded;

/* On the heap. */
static char *cubin_in(const char *image)
{
    if (AT(uint32_t, image, 0) == 0x466243b1)
        image = AT(char *, image, 8);
    if (AT(uint32_t, image, 0) != 0xba55ed50) {
        const Elf64_Ehdr *header = (const void *)image;
        size_t size = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);

        return memcmp(image, ELFMAG, SELFMAG) ? NULL : memcpy(must_allocate(size), image, size);
    }

    const char *member = image + AT(uint16_t, image, 6), *body = member + AT(uint32_t, member, 4);
    uint32_t packed = AT(uint32_t, member, 16);
    size_t size = AT(uint64_t, member, packed ? 56 : 8);
    char *cubin = must_allocate(size);

    if (!packed)
        memcpy(cubin, body, size);
    else if (AT(uint32_t, body, 0) == ZSTD_MAGICNUMBER)
        ZSTD_decompress(cubin, size, body, packed);
    else
        LZ4_decompress_safe(body, cubin, (int)packed, (int)size);
    return cubin;
}

static void read_function(CUfunction function, const char *info, size_t size)
{
    for (size_t at = 0; at < size; at += 4 + (info[at] == 4 ? AT(uint16_t, info, at + 2) : 0)) {
        if (info[at + 1] == PARAMETER_INFO) {
            uint16_t index = AT(uint16_t, info, at + 8);

            function->offsets[index] = AT(uint16_t, info, at + 10);
            function->sizes[index] = AT(uint32_t, info, at + 12) >> 18;
            function->count++;
        }
    }
}

static void initialise_variables(CUmodule module, const char *cubin, const Elf64_Shdr *sections,
                                 const Elf64_Shdr *table)
{
    for (size_t at = 0; at < table->sh_size; at += sizeof(Elf64_Sym)) {
        const Elf64_Sym *symbol = &AT(Elf64_Sym, cubin, table->sh_offset + at);
        const char *name = cubin + sections[table->sh_link].sh_offset + symbol->st_name;
        void *variable = host_variable_named(name);

        module->has_scope |= strcmp(name, SCOPE) == 0;

        if (variable)
            memcpy(variable, cubin + sections[symbol->st_shndx].sh_offset + symbol->st_value,
                   symbol->st_size);
    }
}

static CUresult load(CUmodule *loaded, const void *image, bool is_library)
{
    ENTER();

    char *cubin = cubin_in(image);

    DEMAND(cubin, INVALID_IMAGE);

    const Elf64_Ehdr *header = (const void *)cubin;
    const Elf64_Shdr *sections = (const void *)(cubin + header->e_shoff);
    CUmodule module = unloaded ? unloaded : must_allocate(sizeof *module);

    unloaded = NULL;
    *module = (struct CUmod_st){0};
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const char *name = cubin + sections[header->e_shstrndx].sh_offset + section->sh_name;

        if (section->sh_type == SHT_SYMTAB)
            initialise_variables(module, cubin, sections, section);
        if (strncmp(name, ".nv.info.", 9) != 0 || !host_kernel_named(name + 9))
            continue;
        module->functions[module->count] = (struct CUfunc_st){
            strdup(name + 9), host_kernel_named(name + 9), .is_kernel = is_library,
            .shared_limit = DEFAULT_SHARED_LIMIT, .module = module};
        read_function(&module->functions[module->count++], cubin + section->sh_offset,
                      section->sh_size);
    }
    free(cubin);
    *loaded = module;
    return CUDA_SUCCESS;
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
    static char image[1 << 20];
    FILE *file = fopen(fname, "rb");

    DEMAND(file, FILE_NOT_FOUND);

    size_t size = fread(image, 1, sizeof image, file);

    fclose(file);
    return size ? load(module, image, false) : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned numLibraryOptions)
{
    TRY(load((CUmodule *)library, code, true));

    CUmodule module = (CUmodule)*library;

    TRY(load(&module->view, code, false));
    for (size_t i = 0; i < module->count; i++)
        module->functions[i].twin = &module->view->functions[i];
    return CUDA_SUCCESS;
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
    if (!*hfunc && stand_in && hmod->count < MAX_FUNCTIONS) {
        *hfunc = &hmod->functions[hmod->count++];
        **hfunc = *stand_in;
        (*hfunc)->symbol = strdup(name);
    }
    return *hfunc ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    return cuModuleGetFunction((CUfunction *)pKernel, (CUmodule)library, name);
}

CUresult cuLibraryGetModule(CUmodule *pMod, CUlibrary library)
{
    *pMod = ((CUmodule)library)->view;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    *pFunc = ((CUfunction)kernel)->twin;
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

CUresult cuModuleGetGlobal_v2(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name)
{
    bool is_scope = hmod->has_scope && strcmp(name, SCOPE) == 0;

    DEMAND(is_scope || host_variable_named(name), NOT_FOUND);
    if (dptr)
        *dptr = (CUdeviceptr)(is_scope ? host_scope() : host_variable_named(name));
    if (bytes)
        *bytes = is_scope ? HOST_SCOPE_BYTES : sizeof(float);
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
    if (attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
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

CUresult prepare_launch(struct launch *launch, void **each, void **extra)
{
    CUfunction function = launch->function;
    const char *packed = NULL;

    DEMAND(function, INVALID_HANDLE);
    DEMAND(launch->grid[0] && launch->grid[1] && launch->grid[1] <= 65535 && launch->block[0] &&
               (uint64_t)launch->block[0] * launch->block[1] * launch->block[2] <= 1024 &&
               launch->block[2] <= 64 && launch->shared_bytes <= (unsigned)function->shared_limit,
           INVALID_VALUE);
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        packed = extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? extra[1] : packed;
    DEMAND(!function->count || !each != !packed, INVALID_VALUE);
    for (size_t i = 0; i < function->count; i++)
        memcpy(launch->packed + function->offsets[i],
               each ? each[i] : packed + function->offsets[i], function->sizes[i]);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    struct work work = {
        .launch = {
            f, {gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}, sharedMemBytes}};

    ENTER();
    TRY(find_stream(&hStream));
    TRY(prepare_launch(&work.launch, kernelParams, extra));
    return submit(hStream, &work);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                   unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                   unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    return cuLaunchKernel(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
                          sharedMemBytes, hStream, kernelParams, NULL);
}

#define SHAPE(from)                                                                             \
    (from)->gridDimX, (from)->gridDimY, (from)->gridDimZ, (from)->blockDimX, (from)->blockDimY, \
        (from)->blockDimZ, (from)->sharedMemBytes

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    return cuLaunchKernel(f, SHAPE(config), config->hStream, kernelParams, extra);
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launchParamsList,
                                              unsigned numDevices, unsigned flags)
{
    DEMAND(numDevices == 1, INVALID_VALUE);
    return cuLaunchKernel(launchParamsList->function, SHAPE(launchParamsList),
                          launchParamsList->hStream, launchParamsList->kernelParams, NULL);
}

CUresult cuFuncSetBlockShape(CUfunction hfunc, int x, int y, int z)
{
    hfunc->prepared = NEW(struct launch, hfunc, .block = {(unsigned)x, (unsigned)y, (unsigned)z});
    return CUDA_SUCCESS;
}

CUresult cuParamSetv(CUfunction hfunc, int offset, void *ptr, unsigned numbytes)
{
    memcpy(hfunc->prepared->packed + offset, ptr, numbytes);
    return CUDA_SUCCESS;
}

CUresult cuParamSeti(CUfunction hfunc, int offset, unsigned value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

CUresult cuParamSetf(CUfunction hfunc, int offset, float value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

CUresult cuParamSetSize(CUfunction hfunc, unsigned numbytes)
{
    return CUDA_SUCCESS;
}

CUresult cuLaunchGrid(CUfunction f, int grid_width, int grid_height)
{
    const unsigned *block = f->prepared->block;

    return cuLaunchKernel(
        f, (unsigned)grid_width, (unsigned)grid_height, 1, block[0], block[1], block[2], 0, NULL,
        NULL, (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, f->prepared->packed, CU_LAUNCH_PARAM_END});
}
