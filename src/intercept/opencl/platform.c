// SPDX-License-Identifier: MIT
#include "intercept/opencl/platform.h"

#include "recorder/recorder.h"

#include <stdlib.h>

#define TEXT_MAX 256

static struct span device_text(const struct route *route, cl_device_id device, cl_device_info name,
                               char text[static TEXT_MAX])
{
    if (REAL(route, clGetDeviceInfo)(device, name, TEXT_MAX, text, NULL) != CL_SUCCESS)
        text[0] = '\0';
    return string_span(text);
}

static void describe(const struct route *route, cl_device_id handle, int64_t number,
                     struct device *device)
{
    char name[TEXT_MAX], vendor[TEXT_MAX], version[TEXT_MAX], driver[TEXT_MAX];
    char platform_name[TEXT_MAX] = "";
    cl_platform_id platform = NULL;

    (void)REAL(route, clGetDeviceInfo)(handle, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                                       &platform, NULL);
    REAL(route, clGetPlatformInfo)(platform, CL_PLATFORM_NAME, TEXT_MAX, platform_name, NULL);
    record_definition(&device_schema,
                      &(struct device_event){
                          .device = number,
                          .name = device_text(route, handle, CL_DEVICE_NAME, name),
                          .vendor = device_text(route, handle, CL_DEVICE_VENDOR, vendor),
                          .version = device_text(route, handle, CL_DEVICE_VERSION, version),
                          .driver = device_text(route, handle, CL_DRIVER_VERSION, driver),
                          .platform = string_span(platform_name),
                      });
    device->handle = handle;
    device->platform = platform;
    device->has_argument_info = strncmp(version, "OpenCL 1.2", strlen("OpenCL 1.2")) >= 0 &&
                                REAL(route, clGetKernelArgInfo);
    device->links_with_argument_info = strcmp(platform_name, "Portable Computing Language") == 0;
    device->always_profiles = strcmp(platform_name, "Oclgrind") == 0;
}

struct device *device_of(const struct route *route, cl_device_id handle)
{
    static struct table devices;
    struct device *device = table_find(&devices, (uintptr_t)handle);

    if (device)
        return device;
    if (!object_find(KIND_DEVICE, handle))
        object_create(KIND_DEVICE, handle);
    device = calloc(1, sizeof *device);
    if (device)
        describe(route, handle, object_number(KIND_DEVICE, handle), device);
    return table_add(&devices, (uintptr_t)handle, device);
}

struct device *device_of_context(const struct route *route, cl_context context)
{
    cl_device_id handles[MAX_DEVICES];

    if (!object_find(KIND_CONTEXT, context) ||
        REAL(route, clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof handles, handles, NULL))
        return NULL;
    return device_of(route, handles[0]);
}

static cl_version command_buffer_version(const struct route *route, cl_device_id device)
{
    const cl_device_info query = CL_DEVICE_EXTENSIONS_WITH_VERSION;
    cl_version version = 0;
    size_t size = 0;

    if (REAL(route, clGetDeviceInfo)(device, query, 0, NULL, &size) != CL_SUCCESS || size == 0)
        return 0;

    cl_name_version *extensions = malloc(size);

    if (extensions && REAL(route, clGetDeviceInfo)(device, query, size, extensions, NULL) == 0)
        for (size_t i = 0; i < size / sizeof *extensions; i++)
            if (strcmp(extensions[i].name, "cl_khr_command_buffer") == 0)
                version = extensions[i].version;
    free(extensions);
    return version;
}

cl_version platform_command_buffer_version(const struct route *route, cl_platform_id platform)
{
    cl_device_id devices[MAX_DEVICES];
    cl_version version = 0;
    cl_uint count = 0;

    REAL(route, clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count);
    for (size_t i = 0; i < min_u64(count, MAX_DEVICES) && !version; i++)
        version = command_buffer_version(route, devices[i]);
    return version;
}
