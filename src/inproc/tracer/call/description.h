// SPDX-License-Identifier: MIT
/* How a function is described, whatever its API, and the macros that turn its row into C. */
#pragma once

#include "inproc/tracer/objects/objects.h"
#include "shared/api/api.h"
#include "shared/api/parameters.h"

struct parameter_description {
    const char *name;
    const char *style;
    enum parameter_kind kind;
    enum object_kind object;
    uint8_t offset, size; /* in the struct of arguments */
    uint8_t count_offset, count_size;
    uint8_t element_size;
};

enum result_kind {
    RETURNS_STATUS,
    RETURNS_NEW,
    RETURNS_ADDRESS,
    RETURNS_NOTHING,
};

struct call;

struct function {
    const char *name;
    const char *exit_name;
    void (*handler)(struct call *call);
    uintptr_t (*invoke)(void *real, const void *args);
    const struct parameter_description *parameters;
    uint8_t parameter_count;
    enum function_class class;
    enum result_kind result;
    enum object_kind result_object;
};

// clang-format off

/* These make a struct's members, a declaration or a call. NO_PARAMETERS declares (void). */
#define RESULT_TYPE(result) RESULT_TYPE_ result
#define RESULT_TYPE_(kind, type) type
#define MEMBER(function, kind, type, name, ...) type name;
#define DECLARE(function, kind, type, name, ...) UNLESS_NONE(kind, type name, void)
#define UNLESS_NONE(kind, usual, none) SECOND(IS_NONE_##kind(none), usual, )
#define IS_NONE_NO_PARAMETER(none) , none

/* DESCRIBE makes a struct parameter_description. */
#define PLACE(function, name) \
    offsetof(struct function##_args, name), sizeof(((struct function##_args *)0)->name)
#define DESCRIBE(function, kind, type, name, style, element_size, count, ...) \
    {#name, style, kind, KIND_OF(type), PLACE(function, name), PLACE(function, count), element_size},
#define FROM_ARGS(function, kind, type, name, ...) UNLESS_NONE(kind, args->name, )
#define PASS(function, kind, type, name, ...) UNLESS_NONE(kind, name, )
#define INITIALISE(function, kind, type, name, ...) UNLESS_NONE(kind, name, 0)

// clang-format on
