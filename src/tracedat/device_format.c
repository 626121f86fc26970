// SPDX-License-Identifier: MIT
#include "tracedat/device_format.h"

#include "util/alloc.h"

#include <stdlib.h>

#define MAX_ANSWERS 65536

struct format_candidate {
    const struct format *format;
    struct format_candidate *next;
};

struct device_answer {
    uint32_t id, line, info;
    const struct format *format; /* NULL if no format matches the value types */
};

static uint64_t key_of(uint32_t id, unsigned kind)
{
    return (uint64_t)kind << 32 | id;
}

void device_formats_add(struct device_formats *formats, const struct format *format)
{
    if (!format || !format_is_device_point(format))
        return;

    const char *text = format->point.format;
    uint64_t key =
        key_of(device_format_id(text, strlen(text) + 1), format->point.kind - POINT_DEVICE);
    struct format_candidate *candidate = xzalloc(sizeof *candidate);

    *candidate = (struct format_candidate){format, map_get(&formats->by_id, key)};
    map_set(&formats->by_id, key, candidate);
    map_free(&formats->answers, free);
    formats->last_answer = NULL;
}

/* For a call that spans lines, the source scan gives the first line, and a compiler any of them. */
static uint64_t distance(const struct format *format, uint32_t line)
{
    return line >= format->point.line ? line - format->point.line
                                      : (uint64_t)UINT32_MAX + format->point.line - line;
}

const struct format *device_formats_named(const struct device_formats *formats,
                                          const struct slot_record *record)
{
    const struct format *nearest = NULL;

    for (const struct format_candidate *each =
             map_get(&formats->by_id, key_of(record->format, info_kind(record->info)));
         each; each = each->next)
        if (!nearest || distance(each->format, record->line) < distance(nearest, record->line))
            nearest = each->format;
    return nearest;
}

static size_t value_count(const struct format *format)
{
    return format->field_count - DEVICE_ORIGIN_FIELDS;
}

static bool has_these_types(const struct format *format, uint32_t info)
{
    struct conversions conversions = {.rest = format->point.format};
    struct conversion conversion;

    while (conversions_next(&conversions, &conversion))
        continue;
    for (size_t i = 0; i < value_count(format); i++) {
        enum value_kind kind = format->fields[i].value;

        if (kind > VALUE_DOUBLE ||
            (kind == VALUE_DOUBLE) != (info_type(info, i) >= FLYREC_TYPE_FLOAT))
            return false;
    }
    return !conversions.problem && value_count(format) == info_value_count(info);
}

static __attribute__((noinline)) const struct format *find_answer(struct device_formats *formats,
                                                                  const struct slot_record *record)
{
    uint64_t key = key_of(record->format + record->info * 0x9e3779b1u, record->line);
    struct device_answer *answer = map_get(&formats->answers, key);

    formats->last_answer = answer;
    if (LIKELY(answer && answer->id == record->format && answer->info == record->info))
        return answer->format;

    const struct format *format = device_formats_named(formats, record);

    format = format && has_these_types(format, record->info) ? format : NULL;
    if (!answer && formats->answers.count < MAX_ANSWERS)
        map_set(&formats->answers, key, answer = xzalloc(sizeof *answer));
    if (answer)
        *answer = (struct device_answer){
            .id = record->format, .line = record->line, .info = record->info, .format = format};
    return format;
}

const struct format *device_formats_suiting(struct device_formats *formats,
                                            const struct slot_record *record)
{
    const struct device_answer *last = formats->last_answer;
    const struct format *format = last && last->id == record->format &&
                                          last->line == record->line && last->info == record->info
                                      ? last->format
                                      : find_answer(formats, record);

    /* A size_t is often passed to %u. The format is used only while the value fits 32 bits. */
    for (size_t i = 0; format && i < value_count(format); i++)
        if (format->fields[i].value == VALUE_INT && record->values[i] + (1ull << 31) >= 3ull << 31)
            return NULL;
    return format;
}

static void free_candidates(void *first)
{
    for (struct format_candidate *each = first, *next; each; each = next) {
        next = each->next;
        free(each);
    }
}

void device_formats_free(struct device_formats *formats)
{
    map_free(&formats->by_id, free_candidates);
    map_free(&formats->answers, free);
}

void device_payload_fill(uint8_t *payload, const struct format *format,
                         const struct device_origin *origin, const struct slot_record *record)
{
    memcpy(payload + sizeof(struct common_fields), origin, sizeof *origin);
    for (size_t i = 0; i < value_count(format); i++) {
        const struct field *field = &format->fields[i];
        float narrow;

        if (info_type(record->info, i) == FLYREC_TYPE_FLOAT) {
            memcpy(&narrow, &record->values[i], sizeof narrow);
            memcpy(payload + field->offset, &(double){narrow}, sizeof(double));
        } else if (field->size == sizeof(uint32_t)) {
            memcpy(payload + field->offset, &record->values[i], sizeof(uint32_t));
        } else {
            memcpy(payload + field->offset, &record->values[i], sizeof(uint64_t));
        }
    }
}
