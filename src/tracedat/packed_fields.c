// SPDX-License-Identifier: MIT
#include "tracedat/packed_fields.h"

#include "tracedat/written_type.h"

/* Indexed by field type. Types with an `element` of 0 are never packed. */
static const struct foreign_field shapes[] = {
    [FLYREC_DAT_U64] = {.kind = DATUM_NUMBER, .element = 8},
    [FLYREC_DAT_S64] = {.kind = DATUM_NUMBER, .element = 8, .is_signed = true},
    [FLYREC_DAT_HEX] = {.kind = DATUM_NUMBER, .element = 8, .is_hex = true},
    [FLYREC_DAT_DOUBLE] = {.kind = DATUM_REAL, .element = 8},
    [FLYREC_DAT_STRING] = {.kind = DATUM_STRING, .element = 1},
    [FLYREC_DAT_U64_ARRAY] = {.kind = DATUM_ARRAY, .element = 8},
    [FLYREC_DAT_S64_ARRAY] = {.kind = DATUM_ARRAY, .element = 8, .is_signed = true},
    [WRITTEN_JSON] = {.kind = DATUM_JSON, .element = 1},
};

bool packed_fields_add(struct text *packed, const struct flyrec_dat_field *field,
                       const struct flyrec_dat_value *value)
{
    enum datum_kind kind = shapes[field->type].kind;
    struct span bytes = {&value->u, sizeof value->u};

    if (kind == DATUM_ARRAY)
        bytes = (struct span){value->data, value->count * sizeof(uint64_t)};
    else if (kind > DATUM_REAL)
        bytes = (struct span){value->s, value->s ? strlen(value->s) + 1 : 0};
    if (bytes.size > UINT16_MAX || !written_name_is_sound(field->name))
        return false;
    text_add_char(packed, (char)field->type);
    text_add_bytes(packed, field->name, strlen(field->name) + 1);
    text_add_bytes(packed, &(uint16_t){(uint16_t)bytes.size}, sizeof(uint16_t));
    if (bytes.size)
        text_add_bytes(packed, bytes.data, bytes.size);
    return true;
}

const struct foreign_field *field_walk_unpack(struct field_walk *walk)
{
    struct foreign_field *field = &walk->unpacked;
    uint64_t type = take_integer(&walk->packed, 1);
    const char *name = take_string(&walk->packed);
    struct span bytes = take_sized(&walk->packed, sizeof(uint16_t));

    if (walk->packed.overran || type >= COUNT_OF(shapes) || !shapes[type].element ||
        (shapes[type].kind <= DATUM_REAL && bytes.size != sizeof(uint64_t)))
        return NULL;
    *field = shapes[type];
    field->name = name;
    field->name_length = (uint32_t)strlen(name);
    field->offset = (uint32_t)((const uint8_t *)bytes.data - walk->event->payload);
    field->size = (uint32_t)bytes.size;
    return field;
}
