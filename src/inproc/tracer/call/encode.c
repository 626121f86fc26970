// SPDX-License-Identifier: MIT
#include "inproc/tracer/call/encode.h"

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
        field.size = object_field_size(parameter->object);
    else if (parameter->kind == IN_VALUE || parameter->kind == IN_BLOCKING)
        field.size = parameter->size;
    field.is_signed = parameter->object != KIND_NONE || strcmp(parameter->style, "int") == 0 ||
                      strcmp(parameter->style, "cl_int") == 0 ||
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

void encode_stale_uses(const struct call *call)
{
    for (size_t i = 0; i < call->function->parameter_count; i++) {
        const struct parameter_description *parameter = &call->function->parameters[i];
        const void *value = (const void *)value_of(call, parameter);
        bool is_list = parameter->kind == IN_OBJECTS || parameter->kind == IN_WAITS;
        const void *const *handles = is_list ? value : &value;
        size_t count = is_list && value ? min_u64(count_of(call, parameter), ENCODE_MAX_ELEMENTS)
                                        : parameter->kind == IN_OBJECT;

        for (size_t j = 0; j < count; j++) {
            const struct object *object = object_find(parameter->object, handles[j]);

            if (object && object_is_stale(object))
                object_record_stale_use(parameter->object, object->number, call->caller);
        }
    }
}

void encode_describe(const struct function *function, struct function_state *state)
{
    const struct api *api = state->api;
    struct event_type *entry = &state->entry, *exit = &state->exit;
    struct event_field *fields = state->fields;
    const struct parameter_description *parameters = function->parameters;

    *entry = (struct event_type){.system = api->system, .name = function->name, .fields = fields};
    for (size_t i = 0; i < function->parameter_count; i++)
        if (is_input(parameters[i].kind))
            describe_input(entry, fields, &parameters[i]);

    fields += entry->field_count;
    *exit =
        (struct event_type){.system = api->system, .name = function->exit_name, .fields = fields};
    add_field(exit, fields,
              (struct event_field){.type = api->statuses.style,
                                   .name = "status",
                                   .offset = 0,
                                   .size = sizeof(int32_t),
                                   .is_signed = true});
    if (function->result == RETURNS_NEW)
        add_field(exit, fields,
                  (struct event_field){.type = "object",
                                       .name = "result",
                                       .offset = 0,
                                       .size = object_field_size(function->result_object),
                                       .is_signed = true});
    if (function->result == RETURNS_ADDRESS)
        add_field(
            exit, fields,
            (struct event_field){
                .type = "pointer", .name = "result", .offset = 0, .size = 8, .is_signed = false});
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!is_input(parameters[i].kind))
            describe_output(exit, fields, &parameters[i]);
}
