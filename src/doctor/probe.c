// SPDX-License-Identifier: MIT
#include "doctor/probe.h"

#include "replay/opencl/library.h"
#include "schema/cuda/calls.h"
#include "util/io.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 30
#define MAX_HANDLES 64
#define NAME_BYTES 256

bool probe_in_child(probe_fn *probe, const void *context, struct text *out, struct error *error)
{
    int ends[2], status = 0;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    char buffer[4096];

    if (child < 0)
        return fail(error, "could not be started: %s", strerror(errno));
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        probe(out, context);
        _exit(!write_all(ends[1], out->data, out->length));
    }
    close(ends[1]);
    for (ssize_t size; (size = read(ends[0], buffer, sizeof buffer)) > 0;)
        text_add_bytes(out, buffer, (size_t)size);
    close(ends[0]);
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return fail(error, "did not end within %d seconds", PATIENCE_SECONDS);
    return status == 0 || fail(error, "has crashed");
}

static void add_opencl_device(struct text *out, unsigned index, cl_platform_id platform,
                              cl_device_id device)
{
    char name[NAME_BYTES] = "", platform_name[NAME_BYTES] = "", extensions[16384] = "";
    cl_device_pci_bus_info_khr bus;

    cl.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    cl.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions - 1, extensions, NULL);
    cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
    text_printf(out, "%u\t%s\t%s\t", index, name, platform_name);
    if (strstr(extensions, "cl_khr_pci_bus_info") &&
        cl.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof bus, &bus, NULL) ==
            CL_SUCCESS)
        text_printf(out, "%04x:%02x:%02x.%x", bus.pci_domain, bus.pci_bus, bus.pci_device,
                    bus.pci_function);
    text_add_char(out, '\n');
}

static void add_opencl_devices(struct text *out)
{
    cl_platform_id platforms[MAX_HANDLES];
    cl_device_id devices[MAX_HANDLES];
    cl_uint platform_count = 0, index = 0;

    if (!opencl_load() ||
        cl.clGetPlatformIDs(MAX_HANDLES, platforms, &platform_count) != CL_SUCCESS)
        return;
    for (size_t i = 0; i < min_u64(platform_count, MAX_HANDLES); i++) {
        cl_uint count = 0;

        cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MAX_HANDLES, devices, &count);
        for (size_t k = 0; k < min_u64(count, MAX_HANDLES); k++)
            add_opencl_device(out, index++, platforms[i], devices[k]);
    }
}

static void *find_symbol(void *library, const char *symbol)
{
    return library ? dlsym(library, symbol) : NULL;
}

void probe_devices(struct text *out, const void *unused)
{
    struct cuda_calls driver;
    int count = 0;

    (void)unused;
    add_opencl_devices(out);
    cuda_calls_find(&driver, find_symbol, dlopen("libcuda.so.1", RTLD_NOW));
    if (driver.cuInit(0) != CUDA_SUCCESS || driver.cuDeviceGetCount(&count) != CUDA_SUCCESS)
        return;
    for (int i = 0; i < count; i++) {
        char name[NAME_BYTES] = "", pci[32] = "";
        CUdevice device = 0;

        driver.cuDeviceGet(&device, i);
        driver.cuDeviceGetName(name, sizeof name - 1, device);
        driver.cuDeviceGetPCIBusId(pci, sizeof pci - 1, device);
        text_printf(out, "%d\t%s\tCUDA\t%s\n", i, name, pci);
    }
}
