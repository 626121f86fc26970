// SPDX-License-Identifier: MIT
/* The descriptors of the APIs, and what a format takes from them when it is read. */
#include "tool/format/fields.h"
#include "unit.h"

static struct formats formats;

static const struct format *add_format(const struct event_type *type)
{
    char text[4096];
    uint16_t id = formats.highest + 1;
    size_t size = event_type_describe(type, id, text, sizeof text);

    assert_true(formats_add_described(&formats, (struct span){text, size}));
    return formats.by_id[id];
}

/* The format of a call that has one field. */
static const struct format *add_call(const char *system, const char *name, const char *type,
                                     const char *field)
{
    return add_format(&(struct event_type){
        .system = system,
        .name = name,
        .fields = &(struct event_field){.type = type, .name = field, .size = 4},
        .field_count = 1,
        .fixed_size = 4});
}

static enum field_attribute attribute(const char *system, const char *name, const char *type,
                                      const char *field)
{
    return add_call(system, name, type, field)->fields[0].attribute;
}

/* The API of an event in which only that field is set. */
static const struct api *api_with(const struct event_type *schema, const char *name, int64_t number,
                                  const char *text)
{
    uint8_t payload[256] = {0};
    struct span spans[EVENT_MAX_SPANS] = {0};
    struct event event = {.format = add_format(schema), .payload = payload, .reassembled = spans};
    const struct field *field = format_field(event.format, name);

    if (field->span >= 0)
        spans[field->span] = string_span(text);
    else
        memcpy(payload + field->offset, &number, field->size);
    return event_api(&event);
}

TEST(all_rows_of_a_name_agree)
{
    for (size_t i = 0; i < API_COUNT; i++) {
        assert_int_equal(apis[i]->id, i);
        assert_int_equal(apis[i]->statuses.names[0].value, 0);
        for (size_t j = 0; j < apis[i]->function_count; j++) {
            const struct api_function *row = &apis[i]->functions[j];
            const struct api_function *first = api_function_named(row->name);

            assert_true(row->class == first->class && row->flags == first->flags &&
                        row->creates == first->creates && row->retains == first->retains &&
                        row->releases == first->releases);
        }
    }
}

TEST(each_event_tells_its_api)
{
    struct event call = {.format = add_call("cuda", "cuInit", "u32", "Flags")};

    assert_ptr_equal(event_api(&call), &cuda_api);
    assert_ptr_equal(api_with(&launch_schema, "flags", COMMAND_LEGACY_STREAM, NULL), &cuda_api);
    assert_ptr_equal(api_with(&transfer_schema, "flags", COMMAND_BLOCKING, NULL), &opencl_api);
    assert_ptr_equal(api_with(&complete_schema, "status", 700, NULL), &cuda_api);
    assert_ptr_equal(api_with(&complete_schema, "status", -5, NULL), &opencl_api);
    assert_ptr_equal(api_with(&signature_schema, "symbol", 0, "_Z1kv"), &cuda_api);
    assert_ptr_equal(api_with(&signature_schema, "symbol", 0, NULL), &opencl_api);
    assert_ptr_equal(api_with(&device_schema, "platform", 0, "CUDA"), &cuda_api);
    assert_ptr_equal(api_with(&device_schema, "platform", 0, "NVIDIA CUDA"), &opencl_api);
}

TEST(a_status_is_read_by_its_own_api)
{
    struct text text = {0};

    render_status(&text, &cuda_api, 2);
    text_add_char(&text, ' ');
    render_status(&text, &opencl_api, 2);
    assert_string_equal(text_string(&text), "CUDA_ERROR_OUT_OF_MEMORY 2");
    assert_true(status_is_out_of_memory(&cuda_api, 2) && !status_is_out_of_memory(&opencl_api, 2));
    assert_true(!status_is_failure(&cuda_api, 600) && status_is_failure(&opencl_api, 600));
    text_free(&text);
}

TEST(a_field_of_a_call_is_secret_unless_its_row_or_its_style_says_otherwise)
{
    assert_int_equal(attribute("cuda", "cuParamSeti", "int", "offset"), FIELD_PUBLIC);
    assert_int_equal(attribute("cuda", "cuParamSeti", "u32", "value"), FIELD_SECRET);
    assert_int_equal(attribute("cuda", "cuParamSeti", "pointer", "offset"), FIELD_SECRET);
    assert_int_equal(attribute("cuda", "cuEventQuery", "object", "hEvent"), FIELD_PUBLIC);
    assert_int_equal(attribute("opencl", "clRetainEvent", "object", "event"), FIELD_COMMAND_ID);
    assert_int_equal(attribute("opencl", "clCreateUserEvent_exit", "object", "result"),
                     FIELD_COMMAND_ID);
}

TEST(a_function_without_a_row_is_a_call_that_means_nothing)
{
    const struct format *format = add_call("cuda", "cuEventRecordAnew", "u32", "count");

    assert_int_equal(format->role, FORMAT_CALL_ENTRY);
    assert_ptr_equal(format->api, &cuda_api);
    assert_true(!format->row->class && !format_has_flag(format, ~0u));
    assert_int_equal(format->fields[0].attribute, FIELD_SECRET);
}

RUN(cmocka_unit_test(all_rows_of_a_name_agree), cmocka_unit_test(each_event_tells_its_api),
    cmocka_unit_test(a_status_is_read_by_its_own_api),
    cmocka_unit_test(a_field_of_a_call_is_secret_unless_its_row_or_its_style_says_otherwise),
    cmocka_unit_test(a_function_without_a_row_is_a_call_that_means_nothing))
