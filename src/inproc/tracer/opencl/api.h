// SPDX-License-Identifier: MIT
/*
 * Turns the rows of functions.def into C. For each function NAME there is an index FN_NAME, a
 * struct NAME_args with its arguments, a type NAME_real, and a struct function that describes it.
 */
#pragma once

#include "inproc/tracer/call/description.h"
#include "shared/api/opencl/parameters.h"

// clang-format off

enum function_index {
#define CORE(name, ...) FN_##name,
#define EXTENSION(name, ...) FN_##name,
#define REVISED(name, ...) FN_##name##_revised,
#include "shared/api/opencl/functions.def"
    FUNCTION_COUNT,
};

#define CORE(name, class, meaning, result, handler, ...) \
    struct name##_args { FOR_EACH(MEMBER, NO_SEPARATOR, name, __VA_ARGS__) }; \
    typedef RESULT_TYPE(result) name##_real(FOR_EACH(DECLARE, COMMA, name, __VA_ARGS__)); \
    void handler(struct call *call);
#define EXTENSION CORE
#define REVISED(name, ...) CORE(name##_revised, __VA_ARGS__)
#include "shared/api/opencl/functions.def"

// clang-format on

extern const struct function functions[FUNCTION_COUNT];
