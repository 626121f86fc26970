// SPDX-License-Identifier: MIT
#include "tool/cases/replay/devices.h"

#include "shared/api/cuda/calls.h"
#include "shared/api/names.h"
#include "shared/base/affix.h"
#include "tool/cases/replay/opencl/drivers.h"
#include "tool/cases/replay/opencl/library.h"

#include <dlfcn.h>
#include <stdlib.h>

#define CUDA_DRIVER "libcuda.so.1"
#define NAME_BYTES 256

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
    struct text problems = {0};
    struct opencl_device *devices;
    size_t count = opencl_find_devices(&devices);

    for (size_t i = 0; i < count; i++) {
        text_printf(out, "%zu\t%s\t%s\t", i, devices[i].name, devices[i].platform);
        add_pci_address(out, devices[i].handle);
        text_add_char(out, '\n');
    }
    opencl_explain_drivers(&problems);
    if (problems.length)
        text_printf(out, "%c%s\n", DEVICES_PROBLEM_MARK, text_string(&problems));
    text_free(&problems);
    free(devices);
}

static void add_cuda_devices(struct text *out)
{
    void *library = dlopen(CUDA_DRIVER, RTLD_NOW);
    struct cuda_calls driver;
    int count = 0;

    if (!library) {
        const char *why = dlerror();

        /* The message starts with the bare name only if no such file was found: that is normal. */
        if (!starts_with(why, CUDA_DRIVER ":"))
            text_printf(out, "%cthe driver " CUDA_DRIVER " does not load: %s\n",
                        DEVICES_PROBLEM_MARK, why);
        return;
    }
    cuda_calls_find(&driver, dlsym, library);

    CUresult status = driver.cuInit(0);

    status = status == CUDA_SUCCESS ? driver.cuDeviceGetCount(&count) : status;
    if (status != CUDA_SUCCESS || count < 1) {
        text_printf(out, "%cthe driver " CUDA_DRIVER " loads, but offers no device (%s)\n",
                    DEVICES_PROBLEM_MARK, all_status_name(status ? status : CUDA_ERROR_NO_DEVICE));
        return;
    }
    for (int i = 0; i < count; i++) {
        char name[NAME_BYTES] = "", pci[32] = "";
        CUdevice device = 0;

        driver.cuDeviceGet(&device, i);
        driver.cuDeviceGetName(name, sizeof name - 1, device);
        driver.cuDeviceGetPCIBusId(pci, sizeof pci - 1, device);
        text_printf(out, "%d\t%s\tCUDA\t%s\n", i, name, pci);
    }
}

void devices_list(struct text *out)
{
    add_opencl_devices(out);
    add_cuda_devices(out);
}
