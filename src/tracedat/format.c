// SPDX-License-Identifier: MIT
#include "tracedat/format.h"

#include "shared/base/list.h"
#include "shared/ring/page.h"
#include "tracedat/cursor.h"
#include "tracedat/point_format.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

#define SPAN_MARK "__data_loc "
#define FIELD_MARK "\tfield:"
#define MAX_TEXT (1u << 20)

static bool is_identifier(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    return length && length <= 128 && !name[length] && !(*name >= '0' && *name <= '9');
}

static char *after_prefix(char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

static bool number_after(const char *line, const char *label, uint16_t *value)
{
    const char *digits = strstr(line, label);
    uint64_t number;

    if (!digits)
        return false;
    digits += strlen(label);
    if (!take_number(&digits, &number) || number > UINT16_MAX)
        return false;
    *value = (uint16_t)number;
    return true;
}

/* "TYPE NAME;..." or "__data_loc TYPE[] NAME;..." */
static bool parse_field(struct format *format, char *line)
{
    char *declaration = strsep(&line, ";");
    char *span_type = after_prefix(declaration, SPAN_MARK);
    char *name = strrchr(declaration, ' ');
    struct field field = {.type = span_type ? span_type : declaration, .span = -1};
    uint16_t is_signed;

    if (!line || !name || !number_after(line, "offset:", &field.offset) ||
        !number_after(line, "size:", &field.size) || !number_after(line, "signed:", &is_signed))
        return false;
    *name++ = '\0';
    if (after_prefix(name, "common_"))
        return true;
    declaration[strcspn(declaration, "[")] = '\0';
    field.name = name;
    field.name_length = strlen(name);
    field.is_signed = is_signed;
    field.style = style_of(field.type);
    if (span_type)
        field.span = (int8_t)format->span_count++;
    if (!is_identifier(name) || !is_identifier(field.type) ||
        format->span_count > EVENT_MAX_SPANS || format->field_count == FORMAT_MAX_FIELDS ||
        !is_number_size(field.size) || (span_type && field.size != 4))
        return false;
    format->min_size = (uint32_t)max_u64(format->min_size, (uint32_t)field.offset + field.size);
    format->fields[format->field_count++] = field;
    if (span_type)
        format->span_offsets[field.span] = field.offset;
    return true;
}

static void bind_to_schema(struct format *format)
{
    for (const struct event_type *const *schema = flyrec_schemas; *schema; schema++)
        if (strcmp((*schema)->name, format->name) == 0)
            format->schema = *schema;
    for (size_t i = 0; format->schema && i < format->schema->field_count; i++) {
        const struct event_field *known = &format->schema->fields[i];
        struct field *field = (struct field *)format_field(format, known->name);

        if (field && (field->span >= 0) == (known->size == 0)) {
            field->known = known;
            field->attribute = known->attribute;
        }
    }
}

static enum field_attribute attribute_in_call(const struct format *call, const struct field *field)
{
    enum style_kind kind = field->style->kind;
    bool is_new_event = call->row->creates == KIND_EVENT && strcmp(field->name, "result") == 0;
    enum field_attribute declared =
        is_new_event ? FIELD_COMMAND_ID
                     : api_parameter_attribute(call->api, call->function, field->name);

    if (kind == STYLE_OBJECT)
        return declared == FIELD_COMMAND_ID ? FIELD_COMMAND_ID : FIELD_PUBLIC;
    if (field->style->is_size)
        return FIELD_PUBLIC;
    /* A file may give any type to a name, so the row counts only where the type agrees with it. */
    return field->span < 0 && (kind == STYLE_NAMED || kind == STYLE_FLAGS ||
                               (kind == STYLE_NUMBER && declared == FIELD_PUBLIC))
               ? FIELD_PUBLIC
               : FIELD_SECRET;
}

static void bind_to_function(struct format *format, char *room)
{
    size_t length = strlen(format->name), suffix = strlen(EXIT_SUFFIX);
    bool is_exit = length > suffix && strcmp(format->name + length - suffix, EXIT_SUFFIX) == 0;

    format->role = is_exit ? FORMAT_CALL_EXIT : FORMAT_CALL_ENTRY;
    format->function = memcpy(room, format->name, is_exit ? length - suffix : length);
    format->function_hash = hash_string(HASH_START, format->function);
    format->row = api_function_named(format->function);
    for (size_t i = 0; i < format->field_count; i++)
        format->fields[i].attribute = attribute_in_call(format, &format->fields[i]);
}

static bool parse(struct format *format, char *text)
{
    for (char *line, *value; (line = strsep(&text, "\n"));) {
        if ((value = after_prefix(line, "name: ")))
            format->name = value;
        else if (after_prefix(line, "ID: "))
            number_after(line, "ID: ", &format->id);
        else if ((value = after_prefix(line, FIELD_MARK)) && !parse_field(format, value))
            return false;
    }
    return format->id && format->name && is_identifier(format->name) &&
           is_identifier(format->system);
}

static size_t count_fields(const char *text, size_t length)
{
    size_t count = 0;

    for (const char *at = text;
         (at = memmem(at, length - (size_t)(at - text), FIELD_MARK, strlen(FIELD_MARK))); at++)
        count++;
    return min_u64(count, FORMAT_MAX_FIELDS);
}

int format_text_id(struct span text)
{
    const char *line = memmem(text.data, text.size, "\nID:", strlen("\nID:"));
    char digits[16] = "";
    uint16_t id;

    if (!line)
        return -1;
    memcpy(digits, line, min_u64(text.size - (size_t)(line - (const char *)text.data), 15));
    return number_after(digits, "ID: ", &id) ? id : -1;
}

void formats_keep(struct formats *formats, struct format *format)
{
    formats->by_id[format->id] = format;
    formats->highest = (uint16_t)max_u64(formats->highest, format->id);
}

bool formats_add(struct formats *formats, const char *system, struct span text)
{
    if (text.size > MAX_TEXT)
        return false;

    const char *print = memmem(text.data, text.size, "\nprint fmt:", strlen("\nprint fmt:"));
    size_t length = print ? (size_t)(print - (const char *)text.data) : text.size;
    size_t fields = count_fields(text.data, length);
    /* The strings: the system, the text, and room for the function's name. */
    struct format *format =
        xzalloc(sizeof *format + fields * sizeof(struct field) + strlen(system) + 2 * length + 3);
    char *strings = (char *)&format->fields[fields], *copy = stpcpy(strings, system) + 1;

    format->system = strings;
    format->min_size = sizeof(struct common_fields);
    memcpy(copy, text.data, length);

    /*
     * A trace point is already defined under its id, so its text need not parse: that is for other
     * readers.
     */
    bool sound = parse(format, copy) || formats->by_id[format->id];

    if (!sound || formats->by_id[format->id]) {
        free(format);
        return sound;
    }
    format->api = api_of_system(system);
    if (strcmp(system, FLYREC_SYSTEM) == 0)
        bind_to_schema(format);
    else if (format->api)
        bind_to_function(format, copy + length + 1);
    formats_keep(formats, format);
    return true;
}

bool formats_add_described(struct formats *formats, struct span description)
{
    const char *system = span_string(description);
    size_t skip = strlen(system) + 1;

    return *system &&
           formats_add(formats, system, (struct span){system + skip, description.size - skip});
}

void formats_free(struct formats *formats)
{
    for (size_t id = 0; id <= formats->highest; id++)
        free(formats->by_id[id]);
}

const struct field *format_field(const struct format *format, const char *name)
{
    for (size_t i = 0; i < format->field_count; i++)
        if (format->fields[i].name[0] == name[0] && strcmp(format->fields[i].name, name) == 0)
            return &format->fields[i];
    return NULL;
}

static void write_names(const struct field *field, const struct named_value *names,
                        struct text *arguments)
{
    const struct style *style = field->style;
    /* libtraceevent compares without extending the sign. */
    uint64_t mask = UINT64_MAX >> (64 - 8 * field->size);

    for (const struct named_value *name = names; name->name; name++)
        if (!style->prefix || strncmp(name->name, style->prefix, strlen(style->prefix)) == 0)
            text_printf(arguments, ", { 0x%" PRIx64 ", \"%s\" }", (uint64_t)name->value & mask,
                        name->name);
}

const char *format_write_argument(const struct field *field, struct text *out)
{
    enum style_kind kind = field->style->kind;
    unsigned element = field->style->element_size;
    const char *name = field->name;

    if (field->span >= 0 && (kind == STYLE_STRING || kind == STYLE_STRINGS)) {
        text_printf(out, "__get_str(%s)", name);
    } else if (field->span >= 0 && element == 1) {
        text_printf(out, "__print_hex_str(__get_dynamic_array(%s), __get_dynamic_array_len(%s))",
                    name, name);
    } else if (field->span >= 0) {
        text_printf(out,
                    "__print_array(__get_dynamic_array(%s), __get_dynamic_array_len(%s) / %u, %u)",
                    name, name, element, element);
    } else if (kind == STYLE_ANY_STATUS) {
        text_printf(out, "__print_symbolic(REC->%s", name);
        /* Each table begins with its name for success, and only the first of those is wanted. */
        for (size_t i = 0; i < API_COUNT; i++)
            write_names(field, apis[i]->statuses.names + (i > 0), out);
        text_add_char(out, ')');
    } else if (kind == STYLE_NAMED || kind == STYLE_FLAGS) {
        text_printf(
            out, kind == STYLE_NAMED ? "__print_symbolic(REC->%s" : "__print_flags(REC->%s, \"|\"",
            name);
        write_names(field, field->style->names, out);
        text_add_char(out, ')');
    } else {
        text_printf(out, "REC->%s", name);
        if (kind == STYLE_HEX || kind == STYLE_POINTER || kind == STYLE_REAL)
            return "0x%llx";
        if (field->is_signed)
            return field->size == 8 ? "%lld" : field->size == 4 ? "%d" : "%hd";
        return field->size == 8 ? "%llu" : "%u";
    }
    return "%s";
}

void format_write(const struct format *format, struct text *out)
{
    struct text arguments = {0};

    text_printf(out, "name: %s\nID: %u\n" FORMAT_COMMON_FIELDS, format->name, format->id);
    for (const struct field *field = format->fields; field < format->fields + format->field_count;
         field++) {
        text_printf(out, field->span >= 0 ? "\tfield:" SPAN_MARK "%s[] %s" : "\tfield:%s %s",
                    field->type, field->name);
        text_printf(out, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n", field->offset, field->size,
                    field->is_signed);
    }
    text_add(out, "\nprint fmt: \"");
    if (format->role == FORMAT_POINT)
        point_write_print(format, out, &arguments);
    for (size_t i = 0; format->role != FORMAT_POINT && i < format->field_count; i++) {
        text_add(&arguments, ", ");
        text_printf(out, "%s%s=%s", i ? " " : "", format->fields[i].name,
                    format_write_argument(&format->fields[i], &arguments));
    }
    text_printf(out, "\"%s\n", text_string(&arguments));
    text_free(&arguments);
}
