// SPDX-License-Identifier: MIT
#include "tracedat/typed_values.h"

#include "tracedat/packed_fields.h"
#include "util/alloc.h"

#include <stdlib.h>

static enum flyrec_dat_type integer_type(unsigned size, bool is_signed)
{
    return (enum flyrec_dat_type)((is_signed ? FLYREC_DAT_S8 : FLYREC_DAT_U8) +
                                  __builtin_ctz(size));
}

/* `copies` may be reallocated, so a value holds an offset into it until all have been taken. */
static void *begin_copy(struct typed_values *typed, struct flyrec_dat_value *value, size_t size)
{
    text_extend(&typed->copies, -typed->copies.length % sizeof(uint64_t));
    value->u = typed->copies.length;
    return text_extend(&typed->copies, size);
}

static enum flyrec_dat_type take(struct typed_values *typed, struct flyrec_dat_value *value,
                                 const struct foreign_format *format,
                                 const struct foreign_field *field, struct datum datum)
{
    *value = (struct flyrec_dat_value){.u = datum.number, .count = datum.bytes.size};
    if (datum.kind == DATUM_NONE || datum.kind == DATUM_REAL)
        return datum.kind == DATUM_NONE ? FLYREC_DAT_NONE : FLYREC_DAT_DOUBLE;
    if (datum.kind == DATUM_NUMBER)
        return field->is_hex && field->size == 8 ? FLYREC_DAT_HEX
                                                 : integer_type(field->size, field->is_signed);
    if (datum.kind == DATUM_BYTES) {
        value->data = datum.bytes.data;
        return FLYREC_DAT_BYTES;
    }
    if (datum.kind != DATUM_ARRAY) {
        *(char *)mempcpy(begin_copy(typed, value, value->count + 1), datum.bytes.data,
                         value->count) = 0;
        return FLYREC_DAT_STRING;
    }
    value->count = datum_count(field, datum);

    uint64_t *numbers = begin_copy(typed, value, value->count * sizeof *numbers);

    for (size_t i = 0; i < value->count; i++)
        numbers[i] = foreign_number(format, field, (char *)datum.bytes.data + i * field->element);
    return field->is_signed ? FLYREC_DAT_S64_ARRAY : FLYREC_DAT_U64_ARRAY;
}

static enum flyrec_dat_type take_recorded(struct typed_values *typed,
                                          struct flyrec_dat_value *value, const struct event *event,
                                          const struct field *field)
{
    static const struct foreign_format little_endian;
    enum style_kind style = field->style->kind;
    struct foreign_field like = {.size = field->size,
                                 .element = (uint8_t)field->style->element_size,
                                 .is_signed = field->is_signed || style == STYLE_OBJECT,
                                 .is_hex = style == STYLE_HEX || style == STYLE_POINTER};
    struct datum datum = {like.element == 1 ? DATUM_BYTES : DATUM_ARRAY, 0,
                          event_bytes(event, field)};

    if (field->span < 0) {
        datum = (struct datum){.kind = style == STYLE_REAL ? DATUM_REAL : DATUM_NUMBER,
                               .number = event_number(event, field)};
    } else if (style == STYLE_STRING) {
        datum.kind = datum.bytes.size ? DATUM_STRING : DATUM_NONE;
        datum.bytes.size = strnlen(datum.bytes.data, datum.bytes.size);
    }
    return take(typed, value, &little_endian, &like, datum);
}

static size_t count_fields(const struct event *event)
{
    const struct foreign_format *foreign = event->format->foreign;
    size_t count = 0;

    if (!foreign || !foreign->packed_field)
        return foreign ? foreign->count : event->format->field_count;
    for (struct field_walk walk = field_walk_start(event); field_walk_next(&walk);)
        count++;
    return count;
}

void typed_values_take(struct typed_values *typed, const struct event *event)
{
    const struct foreign_format *foreign = event->format->foreign;
    struct field_walk walk = foreign ? field_walk_start(event) : (struct field_walk){0};

    typed->count = count_fields(event);
    typed->copies.length = 0;
    if (typed->count >= typed->capacity) {
        typed->capacity = 2 * typed->count + 1;
        typed->fields = xrealloc(typed->fields, typed->capacity * sizeof *typed->fields);
        typed->values = xrealloc(typed->values, typed->capacity * sizeof *typed->values);
    }
    for (size_t i = 0; foreign && i < typed->count; i++) {
        const struct foreign_field *field = field_walk_next(&walk);
        bool is_array = field != &walk.unpacked && field->place == PLACE_FIXED;

        typed->fields[i] = (struct flyrec_dat_field){
            field->name,
            take(typed, &typed->values[i], foreign, field, foreign_value(event, field)),
            field->kind == DATUM_STRING && is_array ? field->size : 0};
    }
    for (size_t i = 0; !foreign && i < typed->count; i++) {
        const struct field *field = &event->format->fields[i];

        typed->fields[i] = (struct flyrec_dat_field){
            .name = field->name, .type = take_recorded(typed, &typed->values[i], event, field)};
    }
    for (size_t i = 0; i < typed->count; i++)
        if (typed->fields[i].type == FLYREC_DAT_STRING || typed->fields[i].type > FLYREC_DAT_BYTES)
            typed->values[i].data = typed->copies.data + typed->values[i].u;
}

void typed_values_free(struct typed_values *typed)
{
    free(typed->fields);
    free(typed->values);
    text_free(&typed->copies);
}
