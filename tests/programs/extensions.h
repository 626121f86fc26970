// SPDX-License-Identifier: MIT
/*
 * The parts of OpenCL's extensions that the test programs and the stand-in for a driver share. They
 * are declared here, since the headers' own declarations change with the extensions' versions.
 */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#define MEM_DEVICE_PRIVATE_ADDRESS 0x5000
#define MEM_DEVICE_ADDRESS 0x5001
#define BUFFER_FLAGS 0x1293
#define BUFFER_MUTABLE 2
#define UPDATABLE_FIELDS 0x12B1
#define DEVICE_UPDATABLE_FIELDS 0x12B0
#define FIELD_GLOBAL_SIZE 2
#define FIELD_ARGUMENTS 8

struct setting {
    cl_uint index;
    size_t size;
    const void *value;
};

struct update {
    void *command;
    cl_uint argument_count, pointer_count, info_count, dimensions;
    const struct setting *arguments, *pointers, *infos;
    const size_t *offset, *global, *local;
};

/* The form from before version 0.9.2 of cl_khr_command_buffer_mutable_dispatch. */
struct linked_update {
    cl_uint type;
    const void *next;
    struct update update;
};

struct linked_updates {
    cl_uint type;
    const void *next;
    cl_uint count;
    const struct linked_update *list;
};

/* The last parameters of a function that records a command, and of one that enqueues. */
#define SYNC_POINTS cl_uint count, const cl_uint *waits, cl_uint *point, void **handle
#define WAIT_LIST cl_uint count, const cl_event *waits, cl_event *event
