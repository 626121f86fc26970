// SPDX-License-Identifier: MIT
/*
 * Makes a call's entry and exit events, and their formats, from the function's description. Where
 * the description is known at compile time, the loops below unroll into a few stores.
 */
#pragma once

#include "inproc/recorder/inline_write.h"
#include "inproc/tracer/call/call.h"

#define MAX_OBJECT_ARRAYS 2

/* Of arrays, strings and answers, only the start is kept. */
#define ENCODE_MAX_ELEMENTS 64
#define ENCODE_MAX_STRING 16384
#define ENCODE_MAX_ANSWER 256

/* What the wrappers need to know of an API. */
struct api_traits {
    const struct api *descriptor;
    /* Whether a launch or a transfer is for a device that --device selects. */
    bool (*is_for_wanted_device)(const struct call *call);
    /* Used when nothing is being recorded. It is called once for each function, under the
     * session lock, if a visit is possible. */
    enum handler_mode (*handler_mode_of)(const struct function *function);
    /* Optional: records a warning with the rule that a failed call has broken, if it finds one. */
    void (*explain_failure)(const struct call *call);
};

/* Sets the state's `entry` and `exit`. Its `api` must be set. */
void encode_describe(const struct function *function, struct function_state *state);

/* Only event objects are created often enough to need more than 32 bits. */
static ALWAYS_INLINE uint16_t object_field_size(enum object_kind kind)
{
    return kind == KIND_EVENT ? sizeof(int64_t) : sizeof(int32_t);
}

static ALWAYS_INLINE bool is_input(enum parameter_kind kind)
{
    return kind < OUT_FIXED;
}

/* An event being built. Its arrays lie outside it, so that the counts can stay in registers. */
struct parts {
    struct number_field *fixed;
    struct span *spans;
    int64_t *objects; /* for the spans that hold objects' numbers */
    size_t fixed_count, span_count, object_count;
    bool has_stale; /* an argument is an object that the program has released */
};

/* Declares an empty `struct parts`, with its arrays. */
#define DECLARE_PARTS(name)                                          \
    struct number_field name##_fixed[EVENT_MAX_NUMBERS];             \
    struct span name##_spans[EVENT_MAX_SPANS];                       \
    int64_t name##_objects[MAX_OBJECT_ARRAYS * ENCODE_MAX_ELEMENTS]; \
    struct parts name = {.fixed = name##_fixed, .spans = name##_spans, .objects = name##_objects}

static ALWAYS_INLINE void put_fixed(struct parts *parts, uint64_t value, size_t size)
{
    parts->fixed[parts->fixed_count++] = (struct number_field){value, size};
}

static ALWAYS_INLINE void put_span(struct parts *parts, const void *data, size_t size)
{
    parts->spans[parts->span_count++] = (struct span){data, data ? size : 0};
}

static ALWAYS_INLINE int64_t number_for(struct parts *parts, enum object_kind kind,
                                        const void *handle)
{
    const struct object *object = handle ? object_find(kind, handle) : NULL;

    if (!object)
        return handle ? OBJECT_UNKNOWN : OBJECT_NONE;
    parts->has_stale |= object_is_released(object);
    return object->number;
}

static ALWAYS_INLINE void put_objects(struct parts *parts, enum object_kind kind,
                                      void *const *handles, size_t count)
{
    int64_t *numbers = parts->objects + parts->object_count;

    count = handles ? min_u64(count, ENCODE_MAX_ELEMENTS) : 0;
    for (size_t i = 0; i < count; i++)
        numbers[i] = number_for(parts, kind, handles[i]);
    parts->object_count += count;
    put_span(parts, numbers, count * sizeof *numbers);
}

/* The bytes of a list that ends with a zero at a multiple of `step`, with that zero. */
static inline size_t list_size(const uint64_t *list, size_t step)
{
    size_t count = 0;

    while (list && count + step < ENCODE_MAX_ELEMENTS && list[count] != 0)
        count += step;
    return (count + 1) * sizeof *list;
}

static inline size_t string_size(const char *string)
{
    return string ? min_u64(strnlen(string, ENCODE_MAX_STRING) + 1, ENCODE_MAX_STRING) : 0;
}

static ALWAYS_INLINE uint64_t value_of(const struct call *call,
                                       const struct parameter_description *parameter)
{
    return load_unsigned((const char *)call->args + parameter->offset, parameter->size);
}

static ALWAYS_INLINE uint64_t count_of(const struct call *call,
                                       const struct parameter_description *parameter)
{
    return load_unsigned((const char *)call->args + parameter->count_offset, parameter->count_size);
}

static ALWAYS_INLINE void put_input(struct parts *parts, const struct call *call,
                                    const struct parameter_description *parameter)
{
    uint64_t value = value_of(call, parameter);
    const void *pointer = (const void *)value;

    switch (parameter->kind) {
    case IN_VALUE:
    case IN_BLOCKING:
        put_fixed(parts, value, parameter->size);
        break;
    case IN_OBJECT:
        put_fixed(parts, (uint64_t)number_for(parts, parameter->object, pointer),
                  object_field_size(parameter->object));
        break;
    case IN_OBJECTS:
    case IN_WAITS:
        put_objects(parts, parameter->object, pointer, count_of(call, parameter));
        break;
    case IN_STRING:
        put_span(parts, pointer, string_size(pointer));
        break;
    case IN_ARRAY:
        put_span(parts, pointer,
                 min_u64(count_of(call, parameter), ENCODE_MAX_ELEMENTS) * parameter->element_size);
        break;
    case IN_FIXED:
        put_span(parts, pointer, parameter->element_size);
        break;
    case IN_SIZES:
        put_span(parts, pointer, min_u64(count_of(call, parameter), 3) * parameter->element_size);
        break;
    case IN_PROPERTIES:
    case IN_ZERO_ENDED:
        put_span(parts, pointer, list_size(pointer, parameter->kind == IN_PROPERTIES ? 2 : 1));
        break;
    default:
        break;
    }
}

/* How many elements of an OUT_RESULTS or OUT_OBJECTS array the call has filled. */
static ALWAYS_INLINE size_t encode_result_count(const struct call *call,
                                                const struct parameter_description *results)
{
    return value_of(call, results) ? min_u64(count_of(call, results), call->result_count) : 0;
}

static ALWAYS_INLINE void put_output(struct parts *parts, const struct call *call,
                                     const struct parameter_description *parameter)
{
    const void *pointer = call->status == 0 ? (const void *)value_of(call, parameter) : NULL;
    bool is_memory = call->argument != OBJECT_NONE;

    switch (parameter->kind) {
    case OUT_FIXED:
    case RESULT_COUNT:
        put_span(parts, pointer, parameter->element_size);
        break;
    case OUT_RESULTS:
        put_span(parts, pointer,
                 min_u64(encode_result_count(call, parameter) * parameter->element_size,
                         ENCODE_MAX_ANSWER));
        break;
    case OUT_OBJECTS:
        put_objects(parts, parameter->object, pointer, encode_result_count(call, parameter));
        break;
    case OUT_EVENT:
    case OUT_OBJECT:
        put_objects(parts, parameter->object, pointer, 1);
        break;
    case OUT_ARGUMENT:
        put_span(parts, is_memory ? NULL : pointer,
                 min_u64(count_of(call, parameter), ENCODE_MAX_ANSWER));
        put_span(parts, is_memory ? &call->argument : NULL, sizeof call->argument);
        break;
    default:
        break;
    }
}

static ALWAYS_INLINE void put_event(struct event_type *type, uint64_t time,
                                    const struct parts *parts)
{
    record_fields(type, time, parts->fixed, parts->fixed_count, parts->spans, parts->span_count);
}

/* Writes a `stale` event for each argument that is an object the program has released. */
void encode_stale_uses(const struct call *call);

static ALWAYS_INLINE void encode_entry(const struct function *function, const struct call *call)
{
    DECLARE_PARTS(parts);

#pragma GCC unroll 16
    for (size_t i = 0; i < function->parameter_count; i++)
        put_input(&parts, call, &function->parameters[i]);
    put_event(&call->state->entry, call->start, &parts);
    if (UNLIKELY(parts.has_stale))
        encode_stale_uses(call);
}

static ALWAYS_INLINE void encode_exit(const struct function *function, const struct call *call,
                                      uint64_t time)
{
    DECLARE_PARTS(parts);

    put_fixed(&parts, (uint32_t)call->status, sizeof call->status);
    if (function->result == RETURNS_NEW)
        put_fixed(&parts, (uint64_t)object_number(function->result_object, (void *)call->result),
                  object_field_size(function->result_object));
    if (function->result == RETURNS_ADDRESS)
        put_fixed(&parts, call->result, 8);
#pragma GCC unroll 16
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!is_input(function->parameters[i].kind))
            put_output(&parts, call, &function->parameters[i]);
    put_event(&call->state->exit, time, &parts);
}
