// SPDX-License-Identifier: MIT
#include "scenario.h"

cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_command_queue queue;

void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s: error %d\n", what, status);
        exit(99);
    }
}

void set_up(void)
{
    cl_int status;

    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);
}

void skip(const char *reason)
{
    printf("%s\n", reason);
    exit(EXIT_SKIP);
}

bool device_has(const char *extension)
{
    static char extensions[16384];

    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    return strstr(extensions, extension) != NULL;
}

bool has_opencl_2(void)
{
    char version[256];

    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version, version, NULL));
    return strncmp(version, "OpenCL 1.", strlen("OpenCL 1.")) != 0;
}

bool has_svm(void)
{
    cl_device_svm_capabilities kinds = 0;

    if (has_opencl_2())
        clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof kinds, &kinds, NULL);
    return kinds != 0;
}

bool has_unordered_queues(void)
{
    cl_command_queue_properties offered;

    CHECK(clGetDeviceInfo(device, CL_DEVICE_QUEUE_PROPERTIES, sizeof offered, &offered, NULL));
    return offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
}

void need_svm(void)
{
    if (!has_svm())
        skip("the runtime has no shared virtual memory");
}

void need_doubles(void)
{
    if (!device_has("cl_khr_fp64"))
        skip("the runtime has no double precision");
}

cl_program build(const char *source, const char *options)
{
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
}

cl_kernel kernel_from(const char *source, const char *name)
{
    cl_int status;
    cl_kernel kernel = clCreateKernel(build(source, ""), name, &status);

    CHECK(status);
    return kernel;
}

cl_mem buffer_of(cl_mem_flags flags, size_t size, const void *contents)
{
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, flags | (contents ? CL_MEM_COPY_HOST_PTR : 0), size,
                                   (void *)contents, &status);

    CHECK(status);
    return buffer;
}

cl_mem image_of(size_t width, size_t height, const void *rgba_bytes)
{
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, width, height};
    cl_int status;
    cl_mem image =
        clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, (void *)rgba_bytes, &status);

    CHECK(status);
    return image;
}

void launch_on(cl_command_queue on, cl_kernel kernel, size_t items, cl_event wait, cl_event *event)
{
    CHECK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, &items, wait != NULL,
                                 wait ? &wait : NULL, event));
}

void launch(cl_kernel kernel, size_t items)
{
    launch_on(queue, kernel, items, NULL, NULL);
}

cl_kernel increment_kernel(cl_mem counts)
{
    cl_kernel kernel = kernel_from(
        "kernel void increment(global int *counts) { counts[get_global_id(0)]++; }", "increment");

    SET(kernel, 0, counts);
    return kernel;
}
