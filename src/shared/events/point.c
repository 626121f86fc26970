// SPDX-License-Identifier: MIT
#include "shared/events/point.h"

#include "shared/base/list.h"
#include "shared/events/levels.h"

#include <stdio.h>

size_t point_describe(const struct point *point, uint16_t id, char *buffer, size_t size)
{
    size_t length = (size_t)snprintf(buffer, size, "%u %u %d %u %s\n%.*s\n%s", id, point->kind,
                                     point->level, point->line, point->channel,
                                     (int)strcspn(point->file, "\n"), point->file, point->format);

    return length < size ? length + 1 : 0;
}

bool point_parse(char *text, struct point *point, uint16_t *id)
{
    static const uint64_t limits[] = {UINT16_MAX, POINT_KINDS - 1, LEVEL_MAX, UINT32_MAX};
    uint64_t numbers[COUNT_OF(limits)];
    const char *at = text;

    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (!take_number(&at, &numbers[i]) || numbers[i] > limits[i] || *at++ != ' ')
            return false;
    text += at - text;
    *id = (uint16_t)numbers[0];
    *point = (struct point){.kind = (enum point_kind)numbers[1],
                            .level = (int)numbers[2],
                            .line = (uint32_t)numbers[3]};
    point->channel = strsep(&text, "\n");
    point->file = strsep(&text, "\n");
    point->format = text;
    return text && *point->channel;
}

const char *point_file(const char *path)
{
    size_t length = strlen(path);

    return path + length - min_u64(length, POINT_MAX_FILE);
}

size_t point_name_length(const char *format)
{
    return strcspn(format, " \t\n%:,(=");
}

/* A string that is printed twice is stored as far as either needs, where that can be known. */
static void bound_string(struct point_value *value, struct amount precision, bool first)
{
    if (first || (precision.number == NO_NUMBER && precision.argument == NO_ARGUMENT)) {
        value->bound = precision.argument == NO_ARGUMENT ? precision.number : NO_NUMBER;
        value->bound_by = (int8_t)precision.argument;
    } else if (value->bound != NO_NUMBER || value->bound_by != NO_ARGUMENT) {
        if (precision.argument != NO_ARGUMENT)
            value->bound_by = (int8_t)precision.argument;
        else if (precision.number > value->bound)
            value->bound = precision.number;
    }
}

/* Returns whether this is the argument's first use, which decides its kind. */
static bool use_argument(struct point_layout *layout, int argument, enum value_kind kind)
{
    bool first = argument >= 0 && layout->values[argument].kind == VALUE_NONE;

    if (first)
        layout->values[argument] = (struct point_value){
            .kind = (uint8_t)kind, .bound_by = NO_ARGUMENT, .offset = 0, .bound = NO_NUMBER};
    return first;
}

void point_lay_out(enum point_kind kind, const char *format, struct point_layout *layout)
{
    struct conversions conversions = {.rest = kind == POINT_DATA ? POINT_DATA_FORMAT : format};
    struct conversion conversion;
    bool wants_errno = false;

    *layout = (struct point_layout){0};
    while (conversions_next(&conversions, &conversion)) {
        use_argument(layout, conversion.width.argument, VALUE_INT);
        use_argument(layout, conversion.precision.argument, VALUE_INT);

        bool first = use_argument(layout, conversion.argument, conversion.kind);

        wants_errno |= conversion.kind == VALUE_ERRNO;
        if (conversion.kind == VALUE_STRING || conversion.kind == VALUE_WIDE_STRING)
            bound_string(&layout->values[conversion.argument], conversion.precision, first);
    }
    /* After an argument that no conversion uses, the positions of later arguments are unknown. */
    while (layout->values[layout->arguments].kind != VALUE_NONE)
        layout->arguments++;
    layout->count = layout->arguments;
    if (wants_errno || kind == POINT_DATA)
        layout->values[layout->count++] =
            (struct point_value){.kind = wants_errno ? VALUE_ERRNO : VALUE_BYTES,
                                 .bound_by = NO_ARGUMENT,
                                 .offset = 0,
                                 .bound = NO_NUMBER};
    for (struct point_value *value = layout->values; value < layout->values + layout->count;
         value++) {
        value->offset = value_is_span(value->kind) ? layout->span_count++ : layout->fixed_size;
        layout->fixed_size += (uint16_t)value_size(value->kind);
    }
}
