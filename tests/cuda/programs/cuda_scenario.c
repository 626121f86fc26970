// SPDX-License-Identifier: MIT
#include "cuda_scenario.h"

#include <libgen.h>
#include <limits.h>

CUcontext context;
CUmodule module;
CUdeviceptr x, y;

void check_status(CUresult status, const char *call)
{
    if (status != CUDA_SUCCESS) {
        fprintf(stderr, "%s: error %d\n", call, status);
        exit(99);
    }
}

const char *image_path(void)
{
    static char path[2 * PATH_MAX];
    const char *name = getenv("IMAGE");
    char self[PATH_MAX] = "";

    REQUIRE(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    snprintf(path, sizeof path, "%s/%s", dirname(self), name ? name : "kernels.fatbin");
    return path;
}

char *read_image(void)
{
    enum {
        MAX_BYTES = 1 << 20
    };
    FILE *file = fopen(image_path(), "rb");
    char *image = calloc(1, MAX_BYTES);

    REQUIRE(file && image && fread(image, 1, MAX_BYTES, file) && feof(file));
    fclose(file);
    return image;
}

CUdeviceptr floats(size_t count, float first, float step)
{
    float *values = malloc(count * sizeof *values);
    CUdeviceptr address;

    REQUIRE(values);
    for (size_t i = 0; i < count; i++)
        values[i] = first + step * (float)i;
    CHECK(cuMemAlloc(&address, count * sizeof *values));
    CHECK(cuMemcpyHtoD(address, values, count * sizeof *values));
    free(values);
    return address;
}

/* A program may free an image as soon as it is loaded. */
void set_up(void)
{
    char *image = read_image();

    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, image));
    explicit_bzero(image, 4096);
    free(image);
    x = floats(COUNT, 0, 1);
    y = floats(COUNT, 10, 0);
}

void tear_down(void)
{
    CHECK(cuMemFree(x));
    CHECK(cuMemFree(y));
    CHECK(cuModuleUnload(module));
    CHECK(cuDevicePrimaryCtxRelease(0));
}

CUfunction function_named(const char *symbol)
{
    const char *original = getenv("DOUBLE_STAND_IN"), *alias = getenv("ALIAS");
    CUfunction function;

    if (original && alias && strcmp(symbol, original) == 0)
        symbol = alias;
    CHECK(cuModuleGetFunction(&function, module, symbol));
    return function;
}

CUcontext new_context(void)
{
    CUcontext made;

#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&made, NULL, 0, 0));
#else
    CHECK(cuCtxCreate(&made, 0, 0));
#endif
    return made;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;

    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

void launch(const char *symbol, unsigned threads, CUstream stream, void **arguments)
{
    CHECK(
        cuLaunchKernel(function_named(symbol), 1, 1, 1, threads, 1, 1, 0, stream, arguments, NULL));
}

void saxpy(float a, CUstream stream)
{
    launch(SAXPY, COUNT, stream, ARGUMENTS(&(unsigned){COUNT}, &a, &x, &y));
}

void print_result(void)
{
    float last;

    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(&last, y + (COUNT - 1) * sizeof last, sizeof last));
    printf("%g\n", last);
}
