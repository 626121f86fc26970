// SPDX-License-Identifier: MIT
#include "inproc/tracer/sites/python_lines.h"

/* The forms of an entry from 3.11 on; see InternalDocs/code_objects.md in CPython. */
enum {
    FORM_SAME_LINE =
        10, /* it and the next two add 0, 1 or 2 to the line; earlier ones add nothing */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
};

#define ENTRY_START 0x80
#define OLD_NO_LINE (-128)

/* In 3.10 an entry is two bytes: how many bytes of code it covers, and what it adds to the line. */
static int64_t line_in_pairs(const uint8_t *at, const uint8_t *end, int64_t line, int64_t index)
{
    for (int64_t left = 2 * index; at + 1 < end; at += 2) {
        int change = at[1] - (at[1] & 0x80 ? 256 : 0);

        line += change == OLD_NO_LINE ? 0 : change;
        if ((left -= at[0]) < 0)
            return change == OLD_NO_LINE ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, the lowest first. The lowest bit of the whole is the sign. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint64_t bits = 0;

    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        bits |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
}

static int64_t line_in_locations(const uint8_t *at, const uint8_t *end, int64_t line, int64_t index)
{
    for (; at < end; at++) {
        unsigned form = *at >> 3 & 15;

        if (!(*at & ENTRY_START))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(at + 1, end);
        else if (form >= FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        if ((index -= (*at & 7) + 1) < 0)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(unsigned minor, struct span table, int32_t first_line, int64_t index)
{
    const uint8_t *start = table.data, *end = start + table.size;
    int64_t line = index < 0     ? first_line
                   : minor == 10 ? line_in_pairs(start, end, first_line, index)
                                 : line_in_locations(start, end, first_line, index);

    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
