// SPDX-License-Identifier: MIT
#include "shared/events/operators.h"

#define TYPE_MAX 32
#define DIGITS_MAX 20

/* It is called for each tensor of each operator, and printf would take longer than all the rest. */
static char *put_number(char *end, uint64_t number)
{
    char digits[DIGITS_MAX];
    size_t first = sizeof digits;

    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    return mempcpy(end, digits + first, sizeof digits - first);
}

const char *tensor_text(const char *type, struct span shape, char text[static TENSOR_TEXT_BYTES])
{
    char *end = mempcpy(text, type, strnlen(type, TYPE_MAX));

    *end++ = '[';
    for (size_t at = 0; at + sizeof(uint64_t) <= shape.size; at += sizeof(uint64_t)) {
        if (at)
            *end++ = ',';
        if (end + DIGITS_MAX + sizeof ",...]" > text + TENSOR_TEXT_BYTES) {
            end = stpcpy(end, "...");
            break;
        }
        end = put_number(end, load_unsigned((const char *)shape.data + at, sizeof(uint64_t)));
    }
    stpcpy(end, "]");
    return text;
}
