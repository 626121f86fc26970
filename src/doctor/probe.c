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
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 30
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

static void add_pci_address(struct text *out, cl_device_id device)
{
    char extensions[16384] = "";
    cl_device_pci_bus_info_khr bus;

    cl.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions - 1, extensions, NULL);
    if (strstr(extensions, "cl_khr_pci_bus_info") &&
        cl.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof bus, &bus, NULL) ==
            CL_SUCCESS)
        text_printf(out, "%04x:%02x:%02x.%x", bus.pci_domain, bus.pci_bus, bus.pci_device,
                    bus.pci_function);
}

static void add_opencl_devices(struct text *out)
{
    struct opencl_device *devices;
    size_t count = opencl_find_devices(&devices);

    for (size_t i = 0; i < count; i++) {
        text_printf(out, "%zu\t%s\t%s\t", i, devices[i].name, devices[i].platform);
        add_pci_address(out, devices[i].handle);
        text_add_char(out, '\n');
    }
    free(devices);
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
