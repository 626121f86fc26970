// SPDX-License-Identifier: MIT
/* The traced functions by name, with the classes that -e selects. */
#pragma once

#include "shared/base/basics.h"

enum function_class {
    CLASS_KERNEL = 1 << 0,   /* launches */
    CLASS_TRANSFER = 1 << 1, /* reads, writes, copies, fills, maps */
    CLASS_ALLOCATION = 1 << 2,
    CLASS_SYNC = 1 << 3,
    CLASS_BUILD = 1 << 4,
    CLASS_ARGUMENT = 1 << 5,
    CLASS_QUERY = 1 << 6,
    CLASS_SETUP = 1 << 7,
    CLASS_LOG = 1 << 8,      /* no function's: the events of libflyrec's channels */
    CLASS_DEVICE = 1 << 9,   /* likewise: trace points in device code */
    CLASS_OFFLOAD = 1 << 10, /* likewise: commands reported through <flyrec/command.h> */
};

struct function_name {
    const char *name;
    enum function_class class;
};

/* A name stands once for each version of the function. */
extern const struct function_name function_names[];
extern const size_t function_name_count;

/* 0 for a name that is not in the table. */
enum function_class function_class_of(const char *name);
