// SPDX-License-Identifier: MIT
/*
 * Turns the rows of functions.def into C. For each function NAME there is an index FN_NAME, a
 * struct NAME_args with its arguments, a type NAME_real, and a struct function that describes it.
 */
#pragma once

#include "inproc/tracer/call/description.h"
#include "shared/api/opencl/headers.h"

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

#define WAITS(count, name) VAL(cl_uint, count), (IN_WAITS, const cl_event *, name, "object", 0, count)
#define WAIT_LIST WAITS(num_events_in_wait_list, event_wait_list), NEW_EVENT
#define SYNC_POINTS \
    VAL(cl_uint, num_sync_points_in_wait_list), \
    ARRAY(cl_uint, sync_point_wait_list, num_sync_points_in_wait_list), \
    OUT(cl_uint, sync_point), PTR(void *, mutable_handle)
#define LOG_MESSAGE \
    STR(errstr), PTR(const void *, private_info), VAL(size_t, cb), PTR(void *, user_data)
#define RESULTS(type, capacity, name, count) \
    VAL(cl_uint, capacity), (OUT_RESULTS, type *, name, #type, sizeof(type), capacity), \
    (RESULT_COUNT, cl_uint *, count, "cl_uint", sizeof(cl_uint), count)
#define OBJECT_RESULTS(type, capacity, name, count) \
    VAL(cl_uint, capacity), (OUT_OBJECTS, type *, name, "object", 0, capacity), \
    (RESULT_COUNT, cl_uint *, count, "cl_uint", sizeof(cl_uint), count)
#define ANSWER \
    VAL(size_t, param_value_size), (OUT_RESULTS, void *, param_value, "answer", 1, param_value_size), \
    (RESULT_COUNT, size_t *, param_value_size_ret, "size_t", sizeof(size_t), param_value_size_ret)

enum function_index {
#define CORE(name, ...) FN_##name,
#define EXTENSION(name, ...) FN_##name,
#define REVISED(name, ...) FN_##name##_revised,
#include "shared/api/opencl/functions.def"
    FUNCTION_COUNT,
};

#define CORE(name, class, result, handler, ...) \
    struct name##_args { FOR_EACH(MEMBER, NO_SEPARATOR, name, __VA_ARGS__) }; \
    typedef RESULT_TYPE(result) name##_real(FOR_EACH(DECLARE, COMMA, name, __VA_ARGS__)); \
    void handler(struct call *call);
#define EXTENSION CORE
#define REVISED(name, ...) CORE(name##_revised, __VA_ARGS__)
#include "shared/api/opencl/functions.def"

// clang-format on

extern const struct function functions[FUNCTION_COUNT];
