// SPDX-License-Identifier: MIT
#include "tracedat/point_format.h"

#include "shared/events/levels.h"
#include "shared/settings/device_points.h"
#include "util/alloc.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME_BYTES 72 /* 63, a suffix and a NUL */
#define MAX_NAME 63

typedef char name_room[NAME_BYTES];

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Other readers take only identifiers. */
static void name_event(name_room name, const struct point *point)
{
    static const struct {
        const char *fallback, *suffix;
    } rules[POINT_KINDS] = {
        [POINT_LOG] = {"log"},
        [POINT_DATA] = {"data"},
        [POINT_ASSERTION] = {"assertion"},
        [POINT_EVENT] = {"event", ""},
        [POINT_COUNTER] = {"counter", ""},
        [POINT_BEGIN] = {"span", "_begin"},
        [POINT_END] = {"span", "_end"},
    };
    const char *suffix = rules[point->kind].suffix, *fallback = rules[point->kind].fallback;
    size_t length = suffix ? min_u64(point_name_length(point->format), MAX_NAME) : 0;
    char *next = name;

    if (point->kind >= POINT_DEVICE)
        next = stpcpy(next, device_kind_name(point->kind - POINT_DEVICE));
    else if (!length)
        next = stpcpy(next, fallback ? fallback : "log");
    else if (isdigit((unsigned char)point->format[0]))
        *next++ = '_';
    for (size_t i = 0; i < length; i++)
        *next++ = is_name_character(point->format[i]) ? point->format[i] : '_';
    stpcpy(next, suffix ? suffix : "");
}

/* The NAME of "NAME=%d", "NAME=0x%x" or "NAME='%s'". */
static struct span label_before(const char *start, const char *conversion)
{
    const char *end = conversion;

    if (end - start >= 2 && strncmp(end - 2, "0x", 2) == 0)
        end -= 2;
    else if (end > start && strchr("\"'", end[-1]))
        end--;
    if (end == start || *--end != '=')
        return (struct span){0};

    const char *label = end;

    while (label > start && is_name_character(label[-1]))
        label--;
    if (end - label > MAX_NAME || isdigit((unsigned char)*label) ||
        strncmp(label, "common_", strlen("common_")) == 0)
        return (struct span){0};
    return (struct span){label, (size_t)(end - label)};
}

static const char *integer_type(const struct conversion *conversion, bool is_signed)
{
    if (conversion->kind == VALUE_LONG)
        return is_signed ? "s64" : "u64";
    return is_signed ? "s32" : "u32";
}

/* The first conversion of an argument gives its field's name and sign. */
static void read_conversions(struct format *format, name_room *names)
{
    struct conversions conversions = {.rest = format->point.format};
    struct conversion conversion;
    uint64_t met = 0;

    for (const char *text = conversions.rest; conversions_next(&conversions, &conversion);
         text = conversion.end) {
        struct field *field =
            (struct field *)point_field(format, conversion.argument, conversion.kind);
        size_t index = field ? (size_t)(field - format->fields) : 0;
        struct span label = label_before(text, conversion.start);

        if (!field || (met >> index & 1))
            continue;
        met |= 1ull << index;
        if (label.size)
            memcpy(names[index], label.data, label.size);
        if (conversion.kind == VALUE_INT || conversion.kind == VALUE_LONG) {
            field->is_signed = strchr("dic", conversion.letter) != NULL;
            field->type = integer_type(&conversion, field->is_signed);
        }
    }
}

static void lay_out_fields(struct format *format, const struct point_layout *layout)
{
    static const char *const types[] = {
        [VALUE_INT] = "s32",         [VALUE_LONG] = "u64",
        [VALUE_POINTER] = "pointer", [VALUE_DOUBLE] = "double",
        [VALUE_ERRNO] = "s32",       [VALUE_STRING] = "char",
        [VALUE_WIDE_STRING] = "u32", [VALUE_LONG_DOUBLE] = "long_double",
        [VALUE_BYTES] = "u8",
    };
    size_t origin = format->point.kind >= POINT_DEVICE ? sizeof(struct device_origin) : 0;
    size_t fixed = sizeof(struct common_fields) + origin, locations = fixed + layout->fixed_size;

    format->field_count = layout->count;
    format->span_count = layout->span_count;
    format->min_size = (uint32_t)(locations + layout->span_count * sizeof(uint32_t));
    for (size_t i = 0; i < layout->count; i++) {
        const struct point_value *value = &layout->values[i];
        bool is_span = value_is_span(value->kind);

        format->fields[i] = (struct field){
            .type = types[value->kind],
            .offset = (uint16_t)(is_span ? locations + value->offset * sizeof(uint32_t)
                                         : fixed + value->offset),
            .size = (uint16_t)(is_span ? sizeof(uint32_t) : value_size(value->kind)),
            .span = (int8_t)(is_span ? value->offset : -1),
            .is_signed = value->kind == VALUE_INT || value->kind == VALUE_ERRNO,
            .value = value->kind,
        };
        if (is_span)
            format->span_offsets[value->offset] = format->fields[i].offset;
    }
}

/*
 * Adds the fields of struct device_origin. They come last, so that the values keep their indices.
 */
static void add_origin_fields(struct format *format)
{
    for (size_t i = 0; i < DEVICE_ORIGIN_FIELDS; i++) {
        const struct event_field *known = &device_record_schema.fields[i];

        for (size_t value = 0; value < format->field_count - i; value++)
            if (strcmp(format->fields[value].name, known->name) == 0)
                memcpy(strchr(format->fields[value].name, 0), "_", 2);
        format->fields[format->field_count++] =
            (struct field){.type = known->type,
                           .name = known->name,
                           .style = style_of(known->type),
                           .offset = (uint16_t)(sizeof(struct common_fields) + known->offset),
                           .size = known->size,
                           .span = -1,
                           .is_signed = known->is_signed,
                           .attribute = known->attribute};
    }
}

static void name_fields(struct format *format, name_room *names)
{
    read_conversions(format, names);
    for (size_t i = 0; i < format->field_count; i++) {
        struct field *field = &format->fields[i];

        if (!names[i][0])
            snprintf(names[i], NAME_BYTES,
                     field->value == VALUE_BYTES   ? "data"
                     : field->value == VALUE_ERRNO ? "errno"
                                                   : "arg%zu",
                     i + 1);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(names[earlier], names[i]) == 0)
                snprintf(strchr(names[i], 0), NAME_BYTES - strlen(names[i]), "_%zu", i + 1);
        field->name = names[i];
        field->style = style_of(field->type);
    }
}

static const char *keep_string(char **room, const char *string)
{
    const char *copy = *room;

    *room = stpcpy(*room, string) + 1;
    return copy;
}

struct format *format_of_point(const struct point *point, uint16_t id)
{
    struct point_layout layout;

    point_lay_out(point->kind, point->format, &layout);

    size_t fields = layout.count + (point->kind >= POINT_DEVICE ? DEVICE_ORIGIN_FIELDS : 0);
    /* After the fields come their names, the event's name, and the point's strings. */
    struct format *format =
        xzalloc(sizeof *format + fields * sizeof(struct field) + (layout.count + 1) * NAME_BYTES +
                strlen(point->channel) + strlen(point->file) + strlen(point->format) + 3);
    name_room *names = (name_room *)&format->fields[fields];
    char *room = (char *)&names[layout.count + 1];

    format->id = id;
    format->role = FORMAT_POINT;
    format->point = *point;
    format->point.channel = format->system = keep_string(&room, point->channel);
    format->point.file = keep_string(&room, point->file);
    format->point.format = keep_string(&room, point->format);
    name_event(names[layout.count], point);
    format->name = names[layout.count];
    lay_out_fields(format, &layout);
    name_fields(format, names);
    if (point->kind == POINT_END && format_field(format, "begin_ns"))
        ((struct field *)format_field(format, "begin_ns"))->attribute = FIELD_TIME;
    if (point->kind >= POINT_DEVICE)
        add_origin_fields(format);
    return format;
}

bool formats_add_point(struct formats *formats, const char *description)
{
    char *text = xstrdup(description);
    struct point point;
    uint16_t id;
    bool sound = point_parse(text, &point, &id) && id != 0;

    if (sound && !formats->by_id[id])
        formats_keep(formats, format_of_point(&point, id));
    free(text);
    return sound;
}

const struct field *point_field(const struct format *format, int argument, enum value_kind kind)
{
    size_t index = argument == ERRNO_ARGUMENT ? format->field_count - 1 : (size_t)argument;

    return index < format->field_count && format->fields[index].value == kind
               ? &format->fields[index]
               : NULL;
}

static bool unwrap(struct message *message, const struct event *event)
{
    struct unlisted_event unlisted;

    event_decode(event, &unlisted);
    if (unlisted.kind >= POINT_DEVICE || unlisted.level > LEVEL_MAX)
        return false;

    /* If the event's fragments were overwritten, the strings here are empty. */
    struct point point = {.kind = unlisted.kind,
                          .level = unlisted.level,
                          .line = unlisted.line,
                          .channel = span_string(unlisted.channel),
                          .file = span_string(unlisted.file),
                          .format = span_string(unlisted.format)};
    struct format *format = format_of_point(&point, event->format->id);
    struct record record = {.payload = unlisted.arguments.data,
                            .size = (uint32_t)unlisted.arguments.size};

    if (!record_satisfies(&record, format)) {
        free(format);
        return false;
    }
    message->event.payload = record.payload;
    message->event.size = record.size;
    message->event.reassembled = NULL;
    message->event.format = message->own_format = format;
    return true;
}

bool message_open(struct message *message, const struct event *event)
{
    if (!event_is_message(event))
        return false;
    *message = (struct message){.event = *event};
    if (event->format->role != FORMAT_POINT && !unwrap(message, event))
        return false;
    message->point = &message->event.format->point;
    return true;
}

void message_close(struct message *message)
{
    free(message->own_format);
}
