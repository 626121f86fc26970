// SPDX-License-Identifier: MIT
/* Numbers as spreadsheets write them, with either decimal mark and with groups of digits. */
#pragma once

#include "shared/base/basics.h"

#define NUMERAL_BYTES 96

enum mark {
    MARK_POINT,
    MARK_COMMA,
    MARK_UNKNOWN,
};

struct numeral {
    char text[NUMERAL_BYTES]; /* as C writes it, with whatever followed the digits */
    bool has_mark;
    bool has_other_mark; /* between groups */
};

/* False if it cannot be a number with that decimal mark. What follows the digits is not judged. */
bool numeral_read(struct numeral *numeral, const char *text, enum mark mark);

enum number_kind {
    NUMBER_WHOLE = 1 << 0,
    NUMBER_NEGATIVE = 1 << 1, /* of a whole one, like the next two */
    NUMBER_LARGE = 1 << 2,    /* past what a double holds exactly */
    NUMBER_HUGE = 1 << 3,     /* past 63 bits */
    NUMBER_HEX = 1 << 4,
    NUMBER_REAL = 1 << 5,
    NUMBER_NOT = 1 << 6, /* or one that would not read back the same, like 007 */
};

/* Of a number as C writes it: some of enum number_kind. */
unsigned number_kind_of(const char *text);
