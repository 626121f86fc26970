// SPDX-License-Identifier: MIT
/*
 * Preloaded behind flyrec, it makes the device seem to have memory of its own: a buffer on host
 * memory is only a copy. With DISTANT_NO_SVM it has no shared virtual memory either.
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

__attribute__((visibility("default"))) cl_mem
clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    if (flags & CL_MEM_USE_HOST_PTR)
        flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    return NEXT(clCreateBuffer)(context, flags, size, host, status);
}

__attribute__((visibility("default"))) cl_int clGetDeviceInfo(cl_device_id device,
                                                              cl_device_info name, size_t size,
                                                              void *value, size_t *size_out)
{
    if (name == CL_DEVICE_SVM_CAPABILITIES && getenv("DISTANT_NO_SVM"))
        return CL_INVALID_VALUE;
    return NEXT(clGetDeviceInfo)(device, name, size, value, size_out);
}
