// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/platform.h"

#include "inproc/tracer/identity.h"
#include "inproc/tracer/objects/objects.h"
#include "inproc/tracer/session.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PLATFORMS 32

/* On the heap, since a thread of the program's may have a small stack. */
struct texts {
    char name[IDENTITY_TEXT_MAX], vendor[IDENTITY_TEXT_MAX], version[IDENTITY_TEXT_MAX];
    char driver[IDENTITY_TEXT_MAX], compiler[IDENTITY_TEXT_MAX], pci[IDENTITY_TEXT_MAX];
    char platform[IDENTITY_TEXT_MAX], runtime[IDENTITY_TEXT_MAX];
    char extensions[16384];
};

static struct span device_text(const struct route *route, cl_device_id device, cl_device_info name,
                               char text[static IDENTITY_TEXT_MAX])
{
    if (REAL(route, clGetDeviceInfo)(device, name, IDENTITY_TEXT_MAX, text, NULL) != CL_SUCCESS)
        text[0] = '\0';
    return string_span(text);
}

static cl_device_id root_of(const struct route *route, cl_device_id device, const char *version)
{
    cl_device_id parent = device;

    while (parent && strncmp(version, "OpenCL 1.2", strlen("OpenCL 1.2")) >= 0) {
        device = parent;
        if (REAL(route, clGetDeviceInfo)(device, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id),
                                         &parent, NULL))
            break;
    }
    return device;
}

/* The device's position from 1, or 0. Only for --device, since this may start other platforms. */
static uint32_t ordinal_of(struct device_choice *choice)
{
    const struct route *route = ((struct device *)choice)->route;
    cl_device_id device = ((struct device *)choice)->root;
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0, passed = 0, ordinal = 0;

    if (!REAL(route, clGetPlatformIDs) ||
        REAL(route, clGetPlatformIDs)(MAX_PLATFORMS, platforms, &platform_count))
        return 0;
    for (size_t i = 0; i < min_u64(platform_count, MAX_PLATFORMS) && !ordinal; i++) {
        cl_uint count = 0;

        REAL(route, clGetDeviceIDs)(platforms[i], CL_DEVICE_TYPE_ALL, 0, NULL, &count);

        cl_device_id *devices = count ? calloc(count, sizeof(cl_device_id)) : NULL;

        if (devices)
            REAL(route, clGetDeviceIDs)(platforms[i], CL_DEVICE_TYPE_ALL, count, devices, NULL);
        for (cl_uint k = 0; devices && k < count && !ordinal; k++)
            ordinal = devices[k] == device ? passed + k + 1 : 0;
        passed += count;
        free(devices);
    }
    return ordinal;
}

/* Some runtimes abort on a query that they do not know, so check for each extension first. */
static void record_identity(struct device *device, struct texts *texts)
{
    const struct route *route = device->route;
    cl_device_id handle = device->handle;
    clGetDeviceInfo_real *ask = REAL(route, clGetDeviceInfo);
    cl_device_pci_bus_info_khr bus;
    cl_uchar uuid[CL_UUID_SIZE_KHR];

    ask(handle, CL_DEVICE_EXTENSIONS, sizeof texts->extensions - 1, texts->extensions, NULL);
    if (strstr(texts->extensions, "cl_khr_pci_bus_info") &&
        !ask(handle, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof bus, &bus, NULL))
        snprintf(texts->pci, sizeof texts->pci, PCI_FORMAT, bus.pci_domain, bus.pci_bus,
                 bus.pci_device, bus.pci_function);

    bool has_uuid = strstr(texts->extensions, "cl_khr_device_uuid") &&
                    !ask(handle, CL_DEVICE_UUID_KHR, sizeof uuid, uuid, NULL);

    identity_record(
        (struct device_event){
            .device = object_number(KIND_DEVICE, handle),
            .name = device_text(route, handle, CL_DEVICE_NAME, texts->name),
            .vendor = device_text(route, handle, CL_DEVICE_VENDOR, texts->vendor),
            .version = string_span(texts->version),
            .driver = device_text(route, handle, CL_DRIVER_VERSION, texts->driver),
            .platform = string_span(texts->platform),
            .runtime = string_span(texts->runtime),
            .compiler = device_text(route, handle, CL_DEVICE_OPENCL_C_VERSION, texts->compiler),
            .pci = string_span(*texts->pci ? texts->pci : NULL),
            .uuid = {uuid, has_uuid ? sizeof uuid : 0},
        },
        &device->choice);
}

static void describe(const struct route *route, cl_device_id handle, struct texts *texts,
                     struct device *device)
{
    const char *version = texts->version;
    clGetDeviceInfo_real *ask = REAL(route, clGetDeviceInfo);
    cl_platform_id platform = NULL;
    cl_device_type type = 0;

    ask(handle, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    ask(handle, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    device_text(route, handle, CL_DEVICE_VERSION, texts->version);
    (void)REAL(route, clGetPlatformInfo)(platform, CL_PLATFORM_NAME, IDENTITY_TEXT_MAX,
                                         texts->platform, NULL);
    (void)REAL(route, clGetPlatformInfo)(platform, CL_PLATFORM_VERSION, IDENTITY_TEXT_MAX,
                                         texts->runtime, NULL);
    if (strncmp(version, "OpenCL 2", strlen("OpenCL 2")) >= 0 && REAL(route, clSVMAlloc))
        ask(handle, CL_DEVICE_SVM_CAPABILITIES, sizeof device->svm, &device->svm, NULL);
    ask(handle, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint), &device->compute_units, NULL);
    device->is_cpu = type & CL_DEVICE_TYPE_CPU;
    device->route = route;
    device->handle = handle;
    device->root = root_of(route, handle, version);
    device->choice.find_ordinal = ordinal_of;
    device->platform = platform;
    device->has_argument_info = strncmp(version, "OpenCL 1.2", strlen("OpenCL 1.2")) >= 0 &&
                                REAL(route, clGetKernelArgInfo);
    device->quirks = quirks_of_device(route, handle);
    record_identity(device, texts);
}

struct device *device_of(const struct route *route, cl_device_id handle)
{
    static struct table devices;
    struct device **known = table_find(&devices, (uintptr_t)handle);

    if (known)
        return *known;
    if (!object_find(KIND_DEVICE, handle))
        object_create(KIND_DEVICE, handle);
    struct texts *texts = calloc(1, sizeof *texts);

    struct device *device = texts ? calloc(1, sizeof *device) : NULL;

    if (device)
        describe(route, handle, texts, device);
    free(texts);

    /* The table frees what it does not keep, and a device's choice must stay. */
    struct device **entry = device ? malloc(sizeof(struct device *)) : NULL;

    if (entry)
        *entry = device;
    entry = table_add(&devices, (uintptr_t)handle, entry);
    return entry ? *entry : NULL;
}

uint64_t context_hash_devices(const struct route *route, cl_context context)
{
    cl_device_id handles[MAX_DEVICES];
    uint64_t hash = HASH_START;
    size_t bytes = 0;

    if (!object_find(KIND_CONTEXT, context) ||
        REAL(route, clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof handles, handles, &bytes))
        return 0;
    for (size_t i = 0; i < min_u64(bytes / sizeof(cl_device_id), MAX_DEVICES); i++)
        hash = hash_number(hash, (uint64_t)object_number(KIND_DEVICE, handles[i]));
    return hash;
}

struct device *device_of_context(const struct route *route, cl_context context)
{
    cl_device_id handles[MAX_DEVICES];

    if (!object_find(KIND_CONTEXT, context) ||
        REAL(route, clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof handles, handles, NULL))
        return NULL;
    return device_of(route, handles[0]);
}
