// SPDX-License-Identifier: MIT
#include "tool/format/fields.h"

#include <fnmatch.h>
#include <inttypes.h>

static void render_flags(struct text *out, const struct named_value *names, uint64_t value)
{
    const char *separator = "";

    for (; names->name; names++) {
        if ((value & (uint64_t)names->value) != (uint64_t)names->value)
            continue;
        value &= ~(uint64_t)names->value;
        text_add(out, separator);
        text_add(out, names->name);
        separator = "|";
    }
    if (value)
        text_printf(out, "%s0x%" PRIx64, separator, value);
    else if (!*separator)
        text_add_char(out, '0');
}

void render_number(struct text *out, const struct style *style, uint64_t value, bool is_signed)
{
    bool is_special_object = style->kind == STYLE_OBJECT && (int64_t)value < 0;
    const struct named_value *names =
        style->kind == STYLE_ANY_STATUS ? api_of_status((int64_t)value)->statuses.names
        : style->kind == STYLE_NAMED || is_special_object ? style->names
                                                          : NULL;
    const char *name = names ? name_of_value(names, style->prefix, (int64_t)value) : NULL;

    if (name) {
        text_add(out, name);
    } else if (style->kind == STYLE_FLAGS) {
        render_flags(out, style->names, value);
    } else if (style->kind == STYLE_POINTER && !value) {
        text_add(out, "NULL");
    } else if (is_special_object) {
        text_add(out, "unknown");
    } else if (style->kind == STYLE_POINTER || style->kind == STYLE_HEX || style->prefix) {
        text_add(out, "0x");
        text_add_hex_number(out, value);
    } else {
        if (style->kind == STYLE_OBJECT)
            text_add_char(out, '#');
        if (is_signed)
            text_add_signed(out, (int64_t)value);
        else
            text_add_unsigned(out, value);
    }
}

void render_status(struct text *out, const struct api *api, int64_t status)
{
    render_number(out, style_of(api->statuses.style), (uint64_t)status, true);
}

static void render_string(struct text *out, struct span bytes)
{
    size_t length = strnlen(bytes.data, bytes.size);

    text_add_char(out, '"');
    text_add_safe(out, bytes.data, length);
    text_add(out, length == bytes.size ? "\"..." : "\"");
}

static void render_strings(struct text *out, struct span bytes)
{
    const char *data = bytes.data;

    for (size_t at = 0; at < bytes.size; at += strnlen(data + at, bytes.size - at) + 1) {
        text_add(out, at ? " " : "");
        render_string(out, (struct span){data + at, bytes.size - at});
    }
}

/* Printable up to a NUL at its end, or up to where a long one was cut. */
static bool looks_like_string(struct span bytes)
{
    const uint8_t *data = bytes.data;
    size_t length = 0;

    while (length < bytes.size &&
           (data[length] >= ' ' || data[length] == '\n' || data[length] == '\t'))
        length++;
    if (length == bytes.size)
        return length > 2 * sizeof(uint64_t);
    return length + 1 == bytes.size && !data[length];
}

static void render_answer(struct text *out, const struct event *event, struct span bytes)
{
    bool is_argument = format_field(event->format, "arg_value") != NULL;
    bool is_number = bytes.size == 4 || bytes.size == 8;

    if (is_argument && (is_number || bytes.size <= 2)) {
        text_add(out, "0x");
        text_add_hex_digits(out, load_unsigned(bytes.data, bytes.size), 2 * bytes.size);
    } else if (!is_argument && looks_like_string(bytes)) {
        render_string(out, bytes);
    } else if (is_number) {
        text_add_signed(out, load_signed(bytes.data, bytes.size));
    } else {
        text_add_char(out, '<');
        text_add_hex(out, bytes, " ");
        text_add_char(out, '>');
    }
}

static void render_properties(struct text *out, const struct style *style, struct span bytes)
{
    const uint8_t *data = bytes.data;

    text_add_char(out, '{');
    for (size_t at = 0; at + 16 <= bytes.size; at += 16) {
        uint64_t name = load_unsigned(data + at, 8);
        const char *type = name_of_value(style->names, NULL, (int64_t)name);

        text_add(out, at ? ", " : "");
        render_number(out, style_of("constant"), name, false);
        text_add_char(out, '=');
        render_number(out, style_of(type ? type : "u64"), load_unsigned(data + at + 8, 8), false);
    }
    text_add_char(out, '}');
}

static void render_image_shape(struct text *out, const struct style *style, struct span bytes)
{
    struct image_shape image = style->read_image(bytes);

    text_add_char(out, '{');
    render_number(out, image.type_style, image.type, false);
    text_printf(out,
                ", width=%" PRIu64 ", height=%" PRIu64 ", depth=%" PRIu64 ", array_size=%" PRIu64
                ", row_pitch=%" PRIu64 "}",
                image.width, image.height, image.depth, image.array_size, image.row_pitch);
}

static void render_array(struct text *out, const struct field *field, struct span bytes, bool bare)
{
    size_t size = field->style->element_size;

    text_add(out, bare ? "" : "[");
    for (size_t at = 0; at + size <= bytes.size; at += size) {
        const uint8_t *element = (const uint8_t *)bytes.data + at;
        bool is_signed = field->is_signed || field->style->kind == STYLE_OBJECT;

        text_add(out, at ? ", " : "");
        render_number(out, field->style,
                      is_signed ? (uint64_t)load_signed(element, size)
                                : load_unsigned(element, size),
                      is_signed);
    }
    text_add(out, bare ? "" : "]");
}

void render_field(struct text *out, const struct event *event, const struct field *field)
{
    enum style_kind kind = field->style->kind;
    struct span bytes = field->span < 0 ? (struct span){0} : event_bytes(event, field);

    if (field->span < 0) {
        render_number(out, field->style, event_number(event, field), field->is_signed);
    } else if (bytes.size == 0) {
        text_add(out, event->format->role == FORMAT_OTHER ? "[]" : "NULL");
    } else if (kind == STYLE_STRING) {
        render_string(out, bytes);
    } else if (kind == STYLE_STRINGS) {
        render_strings(out, bytes);
    } else if (kind == STYLE_BYTES) {
        text_add_char(out, '<');
        text_add_hex(out, (struct span){bytes.data, min_u64(bytes.size, 64)}, " ");
        text_add(out, bytes.size > 64 ? " ...>" : ">");
    } else if (kind == STYLE_ANSWER) {
        render_answer(out, event, bytes);
    } else if (kind == STYLE_PROPERTIES) {
        render_properties(out, field->style, bytes);
    } else if (kind == STYLE_IMAGE_SHAPE) {
        render_image_shape(out, field->style, bytes);
    } else {
        render_array(out, field, bytes,
                     event->format->role == FORMAT_CALL_EXIT &&
                         bytes.size == field->style->element_size);
    }
}

/* The style of the answer to a query, if the API's descriptor gives one; otherwise NULL. */
static const struct style *style_of_answer(const struct event *entry)
{
    const struct field *question = entry ? format_field(entry->format, "param_name") : NULL;
    const char *name = question && question->span < 0
                           ? name_of_value(constant_names(), question->style->prefix,
                                           (int64_t)event_number(entry, question))
                           : NULL;

    for (const struct answer_style *rule = name ? entry->format->api->answer_styles : NULL;
         rule && rule->queries; rule++)
        if (fnmatch(rule->queries, name, FNM_EXTMATCH) == 0)
            return style_of(rule->style);
    return NULL;
}

void render_fields(struct text *out, const struct event *event, size_t first,
                   const struct event *entry)
{
    const struct format *format = event->format;
    bool follows = first;

    for (const struct field *field = format->fields + first;
         field < format->fields + format->field_count; field++) {
        struct span bytes = event_bytes(event, field);

        if (format->role == FORMAT_CALL_EXIT && bytes.size == 0)
            continue;
        if (follows)
            text_add(out, ", ");
        text_add_bytes(out, field->name, field->name_length);
        text_add_char(out, '=');
        const struct style *answer =
            field->style->kind == STYLE_ANSWER && (bytes.size == 4 || bytes.size == 8)
                ? style_of_answer(entry)
                : NULL;

        if (answer)
            render_number(out, answer, (uint64_t)load_signed(bytes.data, bytes.size), true);
        else
            render_field(out, event, field);
        follows = true;
    }
}
