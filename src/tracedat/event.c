// SPDX-License-Identifier: MIT
#include "tracedat/event.h"

uint64_t event_number(const struct event *event, const struct field *field)
{
    const uint8_t *at = event->payload + field->offset;

    return field->is_signed ? (uint64_t)load_signed(at, field->size)
                            : load_unsigned(at, field->size);
}

struct span event_bytes(const struct event *event, const struct field *field)
{
    if (field->span < 0)
        return (struct span){event->payload + field->offset, field->size};
    if (event->reassembled && event->reassembled[field->span].size)
        return event->reassembled[field->span];

    uint64_t location = load_unsigned(event->payload + field->offset, sizeof(uint32_t));

    return (struct span){event->payload + (location & 0xffff), location >> 16};
}

/* A copy of constant size is one instruction, where any other is a call. */
static ALWAYS_INLINE void store_number(void *address, size_t size, uint64_t number)
{
    if (size == sizeof(uint32_t))
        memcpy(address, &number, sizeof(uint32_t));
    else if (size == sizeof(uint8_t))
        memcpy(address, &number, sizeof(uint8_t));
    else if (size == sizeof(uint16_t))
        memcpy(address, &number, sizeof(uint16_t));
    else
        memcpy(address, &number, size);
}

void event_decode(const struct event *event, void *decoded)
{
    const struct format *format = event->format;
    const struct event_type *schema = format->schema;
    const struct field *end = format->fields + format->field_count;
    const uint8_t *payload = event->payload;
    struct span *spans = (struct span *)event_spans(schema, decoded);

    memset(decoded, 0, schema->spans_offset + schema->span_count * sizeof *spans);
    for (const struct field *field = format->fields; field < end; field++) {
        const struct event_field *known = field->known;

        if (!known)
            continue;
        if (field->span >= 0) {
            spans[known->offset] = event_bytes(event, field);
        } else if (LIKELY(field->size == known->size && known->size == sizeof(uint64_t))) {
            memcpy((char *)decoded + known->offset, payload + field->offset, sizeof(uint64_t));
        } else if (field->size == known->size && known->size == sizeof(uint32_t)) {
            memcpy((char *)decoded + known->offset, payload + field->offset, sizeof(uint32_t));
        } else if (field->size == known->size && known->size == sizeof(uint16_t)) {
            memcpy((char *)decoded + known->offset, payload + field->offset, sizeof(uint16_t));
        } else {
            store_number((char *)decoded + known->offset, known->size, event_number(event, field));
        }
    }
}

const struct api *event_api(const struct event *event)
{
    const struct format *format = event->format;

    for (size_t i = 0; format->schema && i < format->field_count; i++) {
        const struct field *field = &format->fields[i];

        if (field->attribute == FIELD_API_FLAGS)
            return api_of_command((unsigned)event_number(event, field));
        if (field->attribute == FIELD_API_STATUS)
            return api_of_status((int64_t)event_number(event, field));
        if (field->attribute == FIELD_API_PLATFORM)
            return api_of_platform(span_string(event_bytes(event, field)));
        if (field->attribute == FIELD_API_SYMBOL)
            return api_of_signature(event_bytes(event, field).size != 0);
    }
    return format->api ? format->api : DEFAULT_API;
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
    struct span *spans = room;
    size_t count = event->reassembled ? EVENT_MAX_SPANS : 0;
    uint8_t *next = (uint8_t *)(spans + count);

    *copy = *event;
    copy->reassembled = count ? spans : NULL;
    copy->payload = memcpy(next, event->payload, event->size);
    next += event->size;
    for (size_t i = 0; i < count; i++) {
        spans[i] = (struct span){next, event->reassembled[i].size};
        if (spans[i].size)
            memcpy(next, event->reassembled[i].data, spans[i].size);
        next += spans[i].size;
    }
}
