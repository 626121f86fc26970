// SPDX-License-Identifier: MIT
/* How a function is described, whatever its API, and the macros that its table is spelled with. */
#pragma once

#include "inproc/tracer/objects/objects.h"
#include "shared/api/functions.h"
#include "shared/base/for_each.h"

enum parameter_kind {
    /* Recorded when the call begins. */
    IN_VALUE,
    IN_BLOCKING,
    IN_OBJECT,
    IN_OBJECTS,
    IN_WAITS,
    IN_STRING,
    IN_ARRAY,
    IN_FIXED, /* a pointer to `element_size` bytes */
    IN_SIZES, /* one for each of up to three dimensions */
    IN_PROPERTIES,
    IN_ZERO_ENDED,
    /* Recorded when it has succeeded. */
    OUT_FIXED,
    OUT_RESULTS, /* an array, between its capacity and a pointer for the count */
    OUT_OBJECTS, /* likewise */
    OUT_EVENT,
    OUT_OBJECT,
    OUT_ARGUMENT, /* an input, but one that only the runtime can tell is safe to read */
    /* Not recorded by themselves. */
    RESULT_COUNT,
    RESULT_STATUS,
    UNRECORDED,
    NO_PARAMETER,
    PARAMETER_KINDS,
};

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

/* Parameters: (kind, C type, name, style, size of an element, the parameter that counts them) */
#define VAL(type, name)          (IN_VALUE, type, name, #type, 0, name)
#define PTR(type, name)          (IN_VALUE, type, name, "pointer", 0, name)
#define OBJ(type, name)          (IN_OBJECT, type, name, "object", 0, name)
#define STR(name)                (IN_STRING, const char *, name, "char", 1, name)
#define ARRAY(type, name, count) (IN_ARRAY, const type *, name, #type, sizeof(type), count)
#define OUT(type, name)          (OUT_FIXED, type *, name, #type, sizeof(type), name)
#define NO_PARAMETERS            (NO_PARAMETER, int, unused, "", 0, unused)

/* The pieces of a declaration, a call and a struct. A lone NO_PARAMETERS must come out as (void). */
#define RESULT_TYPE(result) RESULT_TYPE_ result
#define RESULT_TYPE_(kind, type) type
#define MEMBER(function, kind, type, name, ...) type name;
#define DECLARE(function, kind, type, name, ...) UNLESS_NONE(kind, type name, void)
#define UNLESS_NONE(kind, usual, none) SECOND(IS_NONE_##kind(none), usual, )
#define IS_NONE_NO_PARAMETER(none) , none

/* Each API defines KIND_OF(type): the kind of object that the type is a handle of. */
#define PLACE(function, name) \
    offsetof(struct function##_args, name), sizeof(((struct function##_args *)0)->name)
#define DESCRIBE(function, kind, type, name, style, element_size, count) \
    {#name, style, kind, KIND_OF(type), PLACE(function, name), PLACE(function, count), element_size},
#define FROM_ARGS(function, kind, type, name, ...) UNLESS_NONE(kind, args->name, )
#define PASS(function, kind, type, name, ...) UNLESS_NONE(kind, name, )
#define INITIALISE(function, kind, type, name, ...) UNLESS_NONE(kind, name, 0)

// clang-format on
