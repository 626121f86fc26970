// SPDX-License-Identifier: MIT
/* Lets a program change what its runtime does, below the loader and so below flyrec. */
#pragma once

#include "scenario.h"

#include <CL/cl_icd.h>
#include <stdint.h>
#include <sys/mman.h>

/* A launch of so many work-items is refused, for no reason that its arguments show. */
#define REFUSED_ITEMS 13

/* The functions as they were. */
static cl_icd_dispatch runtime;

/* The table that the object's calls go through, made writable. */
static inline cl_icd_dispatch *dispatch_of(void *object)
{
    cl_icd_dispatch *table = *(cl_icd_dispatch **)object;
    size_t into_page = (uintptr_t)table % (size_t)getpagesize();

    REQUIRE(mprotect((char *)table - into_page, into_page + sizeof *table,
                     PROT_READ | PROT_WRITE) == 0);
    if (!runtime.clGetPlatformInfo)
        runtime = *table;
    return table;
}

static inline cl_int launch_or_refuse(cl_command_queue on, cl_kernel kernel, cl_uint dimensions,
                                      const size_t *offset, const size_t *global,
                                      const size_t *local, cl_uint count, const cl_event *waits,
                                      cl_event *event)
{
    if (global && *global == REFUSED_ITEMS)
        return CL_OUT_OF_RESOURCES;
    return runtime.clEnqueueNDRangeKernel(on, kernel, dimensions, offset, global, local, count,
                                          waits, event);
}

static inline void refuse_some_launches(void)
{
    dispatch_of(queue)->clEnqueueNDRangeKernel = launch_or_refuse;
}

static __thread bool is_calling_back;

struct relayed_callback {
    void (*function)(cl_event, cl_int, void *);
    void *data;
};

static inline void relay_callback(cl_event event, cl_int status, void *data)
{
    struct relayed_callback *callback = data;

    is_calling_back = true;
    callback->function(event, status, callback->data);
    is_calling_back = false;
    free(callback);
}

static inline cl_int set_relayed_callback(cl_event event, cl_int status,
                                          void (*function)(cl_event, cl_int, void *), void *data)
{
    struct relayed_callback *callback = malloc(sizeof *callback);

    *callback = (struct relayed_callback){function, data};
    return runtime.clSetEventCallback(event, status, relay_callback, callback);
}

static inline cl_int get_info_strictly(cl_event event, cl_uint name, size_t size, void *value,
                                       size_t *size_out)
{
    REQUIRE(!is_calling_back);
    return (name < CL_PROFILING_COMMAND_QUEUED
                ? runtime.clGetEventInfo
                : runtime.clGetEventProfilingInfo)(event, name, size, value, size_out);
}

static inline cl_int release_strictly(cl_event event)
{
    REQUIRE(!is_calling_back);
    return runtime.clReleaseEvent(event);
}

static inline cl_int get_another_name(cl_platform_id of, cl_platform_info name, size_t size,
                                      void *value, size_t *size_out)
{
    return runtime.clGetPlatformInfo(of, name == CL_PLATFORM_NAME ? CL_PLATFORM_PROFILE : name,
                                     size, value, size_out);
}

/* Before set_up(): a runtime that flyrec does not know, and that bears no call in a callback. */
static inline void become_a_strict_runtime(void)
{
    CHECK(clGetPlatformIDs(1, &platform, NULL));

    cl_icd_dispatch *table = dispatch_of(platform);

    table->clGetPlatformInfo = get_another_name;
    table->clSetEventCallback = set_relayed_callback;
    table->clGetEventInfo = table->clGetEventProfilingInfo = get_info_strictly;
    table->clReleaseEvent = release_strictly;
}
