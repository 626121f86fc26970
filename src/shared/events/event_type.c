// SPDX-License-Identifier: MIT
#include "shared/events/event_type.h"

#include "shared/ring/page.h"

#include <stdio.h>

static int describe_field(const struct event_type *type, const struct event_field *field,
                          char *buffer, size_t size)
{
    size_t start = sizeof(struct common_fields);

    if (field->size == 0)
        return snprintf(
            buffer, size, "\tfield:__data_loc %s[] %s;\toffset:%zu;\tsize:4;\tsigned:%d;\n",
            field->type, field->name, start + type->fixed_size + field->offset * sizeof(uint32_t),
            field->is_signed);
    return snprintf(buffer, size, "\tfield:%s %s;\toffset:%zu;\tsize:%u;\tsigned:%d;\n",
                    field->type, field->name, start + field->offset, field->size, field->is_signed);
}

size_t event_type_describe(const struct event_type *type, uint16_t id, char *buffer, size_t size)
{
    size_t length = (size_t)snprintf(buffer, size, "%s%cname: %s\nID: %u\n" FORMAT_COMMON_FIELDS,
                                     type->system, '\0', type->name, id);

    for (size_t i = 0; i < type->field_count && length < size; i++)
        length += (size_t)describe_field(type, &type->fields[i], buffer + length, size - length);
    return length < size ? length + 1 : 0;
}
