// SPDX-License-Identifier: MIT
/*
 * The syntax of printf formats, as glibc has it. The writer and the readers share this one parser.
 */
#pragma once

#include "shared/base/basics.h"

#define MAX_ARGUMENTS 32
#define NO_ARGUMENT (-1)
#define ERRNO_ARGUMENT (-2)
#define NO_NUMBER (-1)

/* The type of a conversion's argument. VALUE_STRING and the kinds after it are stored as spans. */
enum value_kind {
    VALUE_NONE,
    VALUE_INT,
    VALUE_LONG, /* 64 bits */
    VALUE_POINTER,
    VALUE_DOUBLE,
    VALUE_ERRNO, /* of %m: stored like an int, but not passed */
    VALUE_STRING,
    VALUE_WIDE_STRING,
    VALUE_LONG_DOUBLE,
    VALUE_BYTES, /* of a binary record */
};

/* A width or a precision. */
struct amount {
    int number;   /* or NO_NUMBER */
    int argument; /* the index of the argument that gives it, or NO_ARGUMENT */
};

struct conversion {
    const char *start, *end; /* from its percent sign */
    char flags[8];           /* without repeats */
    struct amount width, precision;
    char length[3]; /* "hh", "h", "l", "ll" for any other 64-bit integer, "L", or "" */
    char letter;
    enum value_kind kind; /* VALUE_NONE for %% */
    int argument;
};

/* An iterator over a format. Start it as {.rest = format}. */
struct conversions {
    const char *rest;    /* the text that is still to be parsed */
    const char *problem; /* why parsing stopped early, or NULL */
    int next_argument;
    bool numbered, unnumbered;
};

/* Returns false when no conversion is left, or at one that is not supported. */
bool conversions_next(struct conversions *conversions, struct conversion *conversion);

static inline bool value_is_span(enum value_kind kind)
{
    return kind >= VALUE_STRING;
}
