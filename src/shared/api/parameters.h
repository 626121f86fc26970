// SPDX-License-Identifier: MIT
/* The macros that spell a function's parameters in the functions.def of any API. */
#pragma once

#include "shared/api/functions.h"
#include "shared/base/for_each.h"

enum parameter_kind {
    /* Recorded when the call begins. */
    IN_VALUE,
    IN_BLOCKING, /* a flag that makes the call wait for its command */
    IN_OBJECT,
    IN_OBJECTS,
    IN_WAITS, /* the events that the command waits for */
    IN_STRING,
    IN_ARRAY,
    IN_FIXED, /* a pointer to `element_size` bytes */
    IN_SIZES, /* one for each of up to three dimensions */
    IN_PROPERTIES,
    IN_ZERO_ENDED,
    /* Recorded when the call has succeeded. */
    OUT_FIXED,
    OUT_RESULTS, /* an array; its capacity is the parameter before it, and RESULT_COUNT follows */
    OUT_OBJECTS, /* an OUT_RESULTS array of handles */
    OUT_EVENT,
    OUT_OBJECT,
    OUT_ARGUMENT, /* an input that is safe to read only once the runtime has accepted it */
    RESULT_COUNT,
    /* Without a field of their own. */
    RESULT_STATUS,
    UNRECORDED,
    NO_PARAMETER,
    PARAMETER_KINDS,
};

// clang-format off

/* A parameter is a tuple: (kind, C type, name, style, size of an element, the parameter that counts the elements) */
#define VAL(type, name)          (IN_VALUE, type, name, #type, 0, name)
#define PTR(type, name)          (IN_VALUE, type, name, "pointer", 0, name)
#define OBJ(type, name)          (IN_OBJECT, type, name, "object", 0, name)
#define STR(name)                (IN_STRING, const char *, name, "char", 1, name)
#define ARRAY(type, name, count) (IN_ARRAY, const type *, name, #type, sizeof(type), count)
#define OUT(type, name)          (OUT_FIXED, type *, name, #type, sizeof(type), name)
#define NO_PARAMETERS            (NO_PARAMETER, int, unused, "", 0, unused)

/*
 * Marks a number as a size, a count, an index or flags, which `flyrec redact` keeps. Without the
 * mark it keeps only objects, named constants and size_t.
 */
#define PUBLIC(parameter) PUBLIC_ parameter
#define PUBLIC_(...) (__VA_ARGS__, FIELD_PUBLIC)

/*
 * An initialiser of a struct api_function. The API's parameters.h defines KIND_OF(type), the kind of
 * object that a type is a handle of. An event object has the id of its command.
 */
#define API_FUNCTION(function, of_class, meaning, ...) \
    {.name = #function, .class = of_class, .flags = (uint32_t)(meaning), .creates = KIND_AT(meaning, 32), \
     .retains = KIND_AT(meaning, 40), .releases = KIND_AT(meaning, 48), \
     .parameters = (const struct api_parameter[]){FOR_EACH(API_PARAMETER, NO_SEPARATOR, , __VA_ARGS__) {.name = ""}}},
#define API_PARAMETER(unused, kind, type, parameter, style, element_size, ...) \
    {.name = #parameter, \
     .attribute = KIND_OF(type) == KIND_EVENT ? FIELD_COMMAND_ID : SECOND(__VA_ARGS__, FIELD_SECRET, )},
#define KIND_AT(meaning, bit) (uint8_t)((uint64_t)(meaning) >> (bit))

// clang-format on
