// SPDX-License-Identifier: MIT
/* The macros that spell results and parameters in OpenCL's functions.def. */
#pragma once

#include "shared/api/opencl/headers.h"
#include "shared/api/parameters.h"

typedef void (*context_notify_fn)(const char *, const void *, size_t, void *);
typedef void (*context_callback_fn)(cl_context, void *);
typedef void (*memory_callback_fn)(cl_mem, void *);
typedef void (*program_callback_fn)(cl_program, void *);
typedef void (*event_callback_fn)(cl_event, cl_int, void *);
typedef void (*svm_free_callback_fn)(cl_command_queue, cl_uint, void **, void *);
typedef void (*native_kernel_fn)(void *);

// clang-format off

/* Results: (kind, C type) */
#define STATUS    (RETURNS_STATUS, cl_int)
#define NEW(type) (RETURNS_NEW, type)
#define ADDRESS   (RETURNS_ADDRESS, void *)
#define NOTHING   (RETURNS_NOTHING, void)

#define BLOCKING(name)           (IN_BLOCKING, cl_bool, name, "cl_bool", 0, name)
#define EXECUTION_STATUS(name)   (IN_VALUE, cl_int, name, "execution_status", 0, name)
#define OBJS(type, name, count)  (IN_OBJECTS, type, name, "object", 0, count)
#define BYTES(name, count)       (IN_ARRAY, const void *, name, "u8", 1, count)
#define REF(type, name)          (IN_FIXED, const type *, name, #type, sizeof(type), name)
#define REGION(name)             (IN_FIXED, const void *, name, "size_t", sizeof(cl_buffer_region), name)
#define TRIPLE(name)             (IN_FIXED, const size_t *, name, "size_t", 3 * sizeof(size_t), name)
#define SIZES(name)              (IN_SIZES, const size_t *, name, "size_t", sizeof(size_t), work_dim)
#define PROPERTIES(type, name)   (IN_PROPERTIES, const type *, name, "properties", sizeof(type), name)
#define ZERO_ENDED(type, name)   (IN_ZERO_ENDED, const type *, name, "properties", sizeof(type), name)
#define ARGUMENT(name, count)    (OUT_ARGUMENT, const void *, name, "answer", 1, count)
#define NEW_EVENT                (OUT_EVENT, cl_event *, event, "object", 0, event)
#define ERRCODE                  (RESULT_STATUS, cl_int *, errcode_ret, "", 0, errcode_ret)

#define WAITS(count, name) PUBLIC(VAL(cl_uint, count)), (IN_WAITS, const cl_event *, name, "object", 0, count)
#define WAIT_LIST WAITS(num_events_in_wait_list, event_wait_list), NEW_EVENT
#define SYNC_POINTS \
    PUBLIC(VAL(cl_uint, num_sync_points_in_wait_list)), \
    ARRAY(cl_uint, sync_point_wait_list, num_sync_points_in_wait_list), \
    OUT(cl_uint, sync_point), PTR(void *, mutable_handle)
#define LOG_MESSAGE \
    STR(errstr), PTR(const void *, private_info), VAL(size_t, cb), PTR(void *, user_data)
#define RESULTS(type, capacity, name, count) \
    PUBLIC(VAL(cl_uint, capacity)), (OUT_RESULTS, type *, name, #type, sizeof(type), capacity), \
    (RESULT_COUNT, cl_uint *, count, "cl_uint", sizeof(cl_uint), count)
#define OBJECT_RESULTS(type, capacity, name, count) \
    PUBLIC(VAL(cl_uint, capacity)), (OUT_OBJECTS, type *, name, "object", 0, capacity), \
    (RESULT_COUNT, cl_uint *, count, "cl_uint", sizeof(cl_uint), count)
#define ANSWER \
    VAL(size_t, param_value_size), (OUT_RESULTS, void *, param_value, "answer", 1, param_value_size), \
    (RESULT_COUNT, size_t *, param_value_size_ret, "size_t", sizeof(size_t), param_value_size_ret)

/* The kind of object that a type is a handle, or an array of handles, of. */
#define KIND_OF(type) _Generic((type *)0, default: KIND_NONE, \
    IS_A(cl_platform_id, KIND_PLATFORM), IS_A(cl_device_id, KIND_DEVICE), \
    IS_A(cl_context, KIND_CONTEXT), IS_A(cl_command_queue, KIND_QUEUE), \
    IS_A(cl_mem, KIND_MEMORY), IS_A(cl_sampler, KIND_SAMPLER), \
    IS_A(cl_program, KIND_PROGRAM), IS_A(cl_kernel, KIND_KERNEL), \
    IS_A(cl_event, KIND_EVENT), IS_A(cl_command_buffer_khr, KIND_BATCH))
#define IS_A(handle, kind) handle *: kind, handle **: kind, const handle **: kind

// clang-format on
