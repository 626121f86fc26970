// SPDX-License-Identifier: MIT
#include "tracedat/event.h"

static struct span span_location(const uint8_t *payload, const struct field *field, uint32_t *end)
{
    uint32_t location = (uint32_t)load_unsigned(payload + field->offset, sizeof location);

    *end = (location & 0xffff) + (location >> 16);
    return (struct span){payload + min_u64(location & 0xffff, PAGE_BYTES), location >> 16};
}

const struct format *record_format(const struct formats *formats, const struct record *record)
{
    const struct format *format = formats->by_id[load_unsigned(record->payload, sizeof(uint16_t))];

    if (!format || record->size < format->min_size)
        return NULL;
    for (size_t i = 0; format->span_count && i < format->field_count; i++) {
        uint32_t end = 0;

        if (format->fields[i].span >= 0)
            span_location(record->payload, &format->fields[i], &end);
        if (end > record->size)
            return NULL;
    }
    return format;
}

uint64_t event_number(const struct event *event, const struct field *field)
{
    const uint8_t *at = event->payload + field->offset;

    return field->is_signed ? (uint64_t)load_signed(at, field->size)
                            : load_unsigned(at, field->size);
}

struct span event_bytes(const struct event *event, const struct field *field)
{
    uint32_t end;

    if (field->span < 0)
        return (struct span){event->payload + field->offset, field->size};
    if (event->reassembled && event->reassembled[field->span].size)
        return event->reassembled[field->span];
    return span_location(event->payload, field, &end);
}

int64_t event_status(const struct event *exit)
{
    return exit->format->field_count ? (int64_t)event_number(exit, &exit->format->fields[0]) : 0;
}

void event_decode(const struct event *event, void *decoded)
{
    const struct format *format = event->format;
    const struct event_type *schema = format->schema;
    struct span *spans = (struct span *)event_spans(schema, decoded);

    memset(decoded, 0, schema->spans_offset + schema->span_count * sizeof *spans);
    for (const struct field *field = format->fields; field < format->fields + format->field_count;
         field++) {
        const struct event_field *known = field->known;

        if (!known)
            continue;
        if (field->span >= 0) {
            spans[known->offset] = event_bytes(event, field);
        } else if (field->count) {
            memcpy((char *)decoded + known->offset, event->payload + field->offset, known->size);
        } else {
            uint64_t number = event_number(event, field);

            memcpy((char *)decoded + known->offset, &number, known->size);
        }
    }
}

size_t event_copy_size(const struct event *event)
{
    size_t size = event->size;

    for (size_t i = 0; event->reassembled && i < EVENT_MAX_SPANS; i++)
        size += sizeof(struct span) + event->reassembled[i].size;
    return size;
}

void event_copy(struct event *copy, const struct event *event, void *room)
{
    struct span *spans = event->reassembled ? room : NULL;
    uint8_t *next = spans ? (uint8_t *)(spans + EVENT_MAX_SPANS) : room;

    *copy = *event;
    copy->reassembled = spans;
    copy->payload = memcpy(next, event->payload, event->size);
    next += event->size;
    for (size_t i = 0; spans && i < EVENT_MAX_SPANS; i++) {
        spans[i] = (struct span){next, event->reassembled[i].size};
        if (spans[i].size)
            memcpy(next, event->reassembled[i].data, spans[i].size);
        next += spans[i].size;
    }
}
