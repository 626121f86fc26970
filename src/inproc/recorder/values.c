// SPDX-License-Identifier: MIT
#include "inproc/recorder/values.h"

#include "inproc/recorder/thread.h"
#include "shared/events/events.h"

#include <wchar.h>

#define LEAST_PIECE 64 /* no span is cut shorter; an empty one would stand for NULL */
#define UNLISTED_BYTES 3072

_Static_assert(sizeof(struct common_fields) + POINT_MAX_VALUES * (LEAST_PIECE + 8) <=
                   UNLISTED_BYTES,
               "cutting every span makes any event fit");
_Static_assert(MAX_ARGUMENTS <= EVENT_MAX_SPANS, "every argument may be a string");

void values_take(struct values *values, const struct point_layout *layout, va_list *arguments,
                 int errno_at_call)
{
    values->layout = layout;
    for (size_t i = 0; i < layout->count; i++) {
        enum value_kind kind = layout->values[i].kind;

        if (kind == VALUE_INT)
            values->at[i].bits = (uint64_t)va_arg(*arguments, int);
        else if (kind == VALUE_LONG)
            values->at[i].bits = va_arg(*arguments, uint64_t);
        else if (kind == VALUE_DOUBLE)
            values->at[i].real = va_arg(*arguments, double);
        else if (kind == VALUE_LONG_DOUBLE)
            values->at[i].long_real = va_arg(*arguments, long double);
        else if (kind == VALUE_ERRNO)
            values->at[i].bits = (uint64_t)errno_at_call;
        else
            values->at[i].pointer = va_arg(*arguments, const void *);
    }
}

/* With a precision a string need not end in a NUL, so nothing past that may be read. */
static size_t precision_of(const struct values *values, const struct point_value *value)
{
    if (value->bound_by == NO_ARGUMENT)
        return value->bound == NO_NUMBER ? SIZE_MAX : (size_t)value->bound;

    int given =
        value->bound_by < values->layout->arguments ? (int)values->at[value->bound_by].bits : 0;

    return given < 0 ? SIZE_MAX : (size_t)(given > value->bound ? given : value->bound);
}

static struct piece measure(const struct values *values, size_t index, size_t budget)
{
    const struct point_value *value = &values->layout->values[index];
    const void *data = values->at[index].pointer;
    uint8_t unit = value->kind == VALUE_WIDE_STRING ? sizeof(wchar_t) : 1;
    size_t most = budget / unit, length;

    if (value->kind == VALUE_LONG_DOUBLE)
        return (struct piece){.data = &values->at[index], .size = LONG_DOUBLE_BYTES};
    if (value->kind == VALUE_BYTES)
        return (struct piece){.data = data,
                              .size = data ? (uint32_t)min_u64(values->at[0].bits, most) : 0};
    if (!data)
        return (struct piece){.zeros = unit};
    length = min_u64(precision_of(values, value), most + 1);
    length = unit == 1 ? strnlen(data, length) : wcsnlen(data, length);
    return (struct piece){.data = data,
                          .size = (uint32_t)(min_u64(length, most) * unit),
                          .zeros = unit,
                          .whole = length <= most};
}

void values_measure(struct values *values, size_t budget)
{
    const struct point_layout *layout = values->layout;

    for (size_t i = 0; layout->span_count && i < layout->count; i++) {
        if (!value_is_span(layout->values[i].kind))
            continue;

        struct piece piece = measure(values, i, max_u64(budget, LEAST_PIECE));

        budget -= min_u64(budget, piece.size);
        values->pieces[layout->values[i].offset] = piece;
    }
}

static size_t size_of(const struct values *values)
{
    const struct point_layout *layout = values->layout;
    size_t size = sizeof(struct common_fields) + layout->fixed_size;

    for (size_t i = 0; i < layout->span_count; i++)
        size += sizeof(uint32_t) + values->pieces[i].size + values->pieces[i].zeros;
    return (size + 3) & ~(size_t)3;
}

static void fill(uint8_t *payload, size_t size, uint16_t id, const struct values *values)
{
    const struct point_layout *layout = values->layout;
    struct common_fields common = {.type = id, .tid = recorder_thread.tid};
    uint8_t *fixed = payload + sizeof common, *locations = fixed + layout->fixed_size;
    uint8_t *next = locations + layout->span_count * sizeof(uint32_t);

    memset(payload + size - 4, 0, 4);
    memcpy(payload, &common, sizeof common);
    for (size_t i = 0; i < layout->count; i++) {
        size_t bytes = value_size(layout->values[i].kind);

        if (bytes == 8)
            memcpy(fixed + layout->values[i].offset, &values->at[i], 8);
        else if (bytes == 4)
            memcpy(fixed + layout->values[i].offset, &values->at[i], 4);
    }
    for (size_t i = 0; i < layout->span_count; i++) {
        const struct piece *piece = &values->pieces[i];
        uint32_t length = piece->size + (piece->whole ? piece->zeros : 0);
        uint32_t location = length << 16 | (uint32_t)(next - payload);

        memcpy(locations + i * sizeof location, &location, sizeof location);
        if (piece->size)
            next = mempcpy(next, piece->data, piece->size);
        if (piece->zeros == 1)
            *next = 0;
        else if (piece->zeros)
            memset(next, 0, sizeof(wchar_t));
        next += piece->zeros;
    }
}

static struct piece *largest_piece(struct values *values)
{
    struct piece *largest = values->pieces;

    for (size_t i = 1; i < values->layout->span_count; i++)
        if (values->pieces[i].size > largest->size)
            largest = &values->pieces[i];
    return largest;
}

void values_write(struct values *values, struct destination to, uint16_t id, uint64_t time)
{
    uint8_t flags = 0;
    size_t size;

    while ((size = size_of(values)) > RECORD_PAYLOAD_MAX) {
        struct piece *piece = largest_piece(values);

        records_write_fragments(to, time, (uint32_t)(piece - values->pieces),
                                (struct span){piece->data, piece->size},
                                piece->whole ? piece->zeros : 0, &flags);
        *piece = (struct piece){.data = piece->data, .size = LEAST_PIECE, .zeros = piece->zeros};
    }

    uint8_t *payload = records_reserve(to, time, (uint32_t)size);

    if (payload) {
        fill(payload, size, id, values);
        payload[offsetof(struct common_fields, flags)] = flags;
        ring_commit(to.writer);
    }
}

void values_write_unlisted(struct values *values, struct destination to, const struct point *point,
                           uint64_t time)
{
    uint8_t payload[UNLISTED_BYTES];
    size_t size;

    while ((size = size_of(values)) > sizeof payload) {
        struct piece *piece = largest_piece(values);
        size_t excess = min_u64(size - sizeof payload, piece->size - LEAST_PIECE);

        *piece = (struct piece){.data = piece->data,
                                .size = (uint32_t)(piece->size - excess) & ~3u,
                                .zeros = piece->zeros};
    }
    fill(payload, size, 0, values);

    struct unlisted_event event = {
        .line = point->line,
        .kind = (uint16_t)point->kind,
        .level = (uint16_t)point->level,
        .channel = string_span(point->channel),
        .file = string_span(point->file),
        .format = string_span(point->format),
        .arguments = {payload, size},
    };

    /* Pairs with the release in formats_register_type(). */
    if (__atomic_load_n(&unlisted_schema.id, __ATOMIC_ACQUIRE))
        records_write_event(to, &unlisted_schema, time, event_fixed_part(&unlisted_schema, &event),
                            event_spans(&unlisted_schema, &event));
    else
        records_count_unplaced(to.group);
}
