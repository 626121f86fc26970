// SPDX-License-Identifier: MIT
#include "intercept/opencl/encode.h"

#define MAX_OBJECT_ARRAYS 2

static bool is_input(enum parameter_kind kind)
{
    return kind < OUT_FIXED;
}

static void add_field(struct event_type *type, struct event_field *fields, struct event_field field)
{
    field.offset = field.size ? type->fixed_size : type->span_count++;
    type->fixed_size += field.size;
    fields[type->field_count++] = field;
}

static void describe_input(struct event_type *entry, struct event_field *fields,
                           const struct parameter_description *parameter)
{
    struct event_field field = {.type = parameter->style, .name = parameter->name};

    if (parameter->kind == IN_OBJECT)
        field.size = sizeof(int64_t);
    else if (parameter->kind == IN_VALUE || parameter->kind == IN_BLOCKING)
        field.size = parameter->size;
    field.is_signed = parameter->object != KIND_NONE || strcmp(parameter->style, "cl_int") == 0 ||
                      strcmp(parameter->style, "cl_GLint") == 0 ||
                      strcmp(parameter->style, "execution_status") == 0;
    add_field(entry, fields, field);
}

/* Outputs are spans, which are empty where the call failed or the program did not ask. */
static void describe_output(struct event_type *exit, struct event_field *fields,
                            const struct parameter_description *parameter)
{
    if (parameter->kind > RESULT_COUNT)
        return;
    add_field(exit, fields,
              (struct event_field){.type = parameter->style,
                                   .name = parameter->name,
                                   .is_signed = parameter->object != KIND_NONE});
    if (parameter->kind == OUT_ARGUMENT)
        add_field(exit, fields,
                  (struct event_field){.type = "object", .name = "memory", .is_signed = true});
}

void encode_describe(const struct function *function, struct event_type *entry,
                     struct event_type *exit, struct event_field *fields)
{
    const struct parameter_description *parameters = function->parameters;

    *entry = (struct event_type){.system = OPENCL_SYSTEM, .name = function->name, .fields = fields};
    for (size_t i = 0; i < function->parameter_count; i++)
        if (is_input(parameters[i].kind))
            describe_input(entry, fields, &parameters[i]);

    fields += entry->field_count;
    *exit =
        (struct event_type){.system = OPENCL_SYSTEM, .name = function->exit_name, .fields = fields};
    add_field(exit, fields, (struct event_field){"status", "status", 0, sizeof(cl_int), 0, true});
    if (function->result == RETURNS_NEW)
        add_field(exit, fields, (struct event_field){"object", "result", 0, 8, 0, true});
    if (function->result == RETURNS_ADDRESS)
        add_field(exit, fields, (struct event_field){"pointer", "result", 0, 8, 0, false});
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!is_input(parameters[i].kind))
            describe_output(exit, fields, &parameters[i]);
}

/* An event being put together. */
struct parts {
    uint8_t fixed[16 * sizeof(uint64_t)];
    size_t fixed_size;
    struct span spans[EVENT_MAX_SPANS];
    size_t span_count;
    int64_t numbers[MAX_OBJECT_ARRAYS * ENCODE_MAX_ELEMENTS];
    size_t number_count;
};

static ALWAYS_INLINE void start_parts(struct parts *parts)
{
    parts->fixed_size = parts->span_count = parts->number_count = 0;
}

static ALWAYS_INLINE void put_fixed(struct parts *parts, uint64_t value, size_t size)
{
    memcpy(parts->fixed + parts->fixed_size, &value, sizeof value);
    parts->fixed_size += size;
}

static ALWAYS_INLINE void put_span(struct parts *parts, const void *data, size_t size)
{
    parts->spans[parts->span_count++] = (struct span){data, data ? size : 0};
}

static ALWAYS_INLINE void put_objects(struct parts *parts, enum object_kind kind,
                                      void *const *handles, size_t count)
{
    int64_t *numbers = parts->numbers + parts->number_count;

    count = handles ? min_u64(count, ENCODE_MAX_ELEMENTS) : 0;
    for (size_t i = 0; i < count; i++)
        numbers[i] = object_number(kind, handles[i]);
    parts->number_count += count;
    put_span(parts, numbers, count * sizeof *numbers);
}

/* The bytes of a list that ends with a zero at a multiple of `step`, with that zero. */
static size_t list_size(const uint64_t *list, size_t step)
{
    size_t count = 0;

    while (list && count + step < ENCODE_MAX_ELEMENTS && list[count] != 0)
        count += step;
    return (count + 1) * sizeof *list;
}

static size_t string_size(const char *string)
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
        put_fixed(parts, (uint64_t)object_number(parameter->object, pointer), sizeof(int64_t));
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

size_t encode_result_count(const struct call *call, const struct parameter_description *results)
{
    return value_of(call, results) ? min_u64(count_of(call, results), call->result_count) : 0;
}

static ALWAYS_INLINE void put_output(struct parts *parts, const struct call *call,
                                     const struct parameter_description *parameter)
{
    const void *pointer =
        call->status == CL_SUCCESS ? (const void *)value_of(call, parameter) : NULL;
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
        put_objects(parts, KIND_EVENT, pointer, 1);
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

static ALWAYS_INLINE void record(struct event_type *type, uint64_t time, const struct parts *parts)
{
    record_parts(type, time, (struct span){parts->fixed, parts->fixed_size}, parts->spans,
                 parts->span_count);
}

void encode_entry(const struct call *call)
{
    struct parts parts;

    start_parts(&parts);
    for (size_t i = 0; i < call->function->parameter_count; i++)
        put_input(&parts, call, &call->function->parameters[i]);
    record(&call->state->entry, call->start, &parts);
}

void encode_exit(const struct call *call, uint64_t time)
{
    const struct function *function = call->function;
    struct parts parts;

    start_parts(&parts);
    put_fixed(&parts, (uint32_t)call->status, sizeof(cl_int));
    if (function->result == RETURNS_NEW)
        put_fixed(&parts, (uint64_t)object_number(function->result_object, (void *)call->result),
                  8);
    if (function->result == RETURNS_ADDRESS)
        put_fixed(&parts, call->result, 8);
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!is_input(function->parameters[i].kind))
            put_output(&parts, call, &function->parameters[i]);
    record(&call->state->exit, time, &parts);
}
