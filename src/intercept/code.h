// SPDX-License-Identifier: MIT
/* Under capture: records what programs are built from, while the files are still there. */
#pragma once
#include "schema/events.h"

/* Also without capture: records that there is such a program, once. */
void code_define(uint64_t hash, uint64_t bytes, const char *origin);

/* `event` lacks only its number and size. Returns the number. */
uint32_t code_record(struct code_event event);

/* A header that the program gave to the compiler itself. */
struct given_header {
    const char *name;
    char *text;
};

struct compilation {
    uint32_t code;
    const char *source; /* NULL if the code is none */
    const char *options;
    const struct given_header *headers;
    size_t header_count;
};

/* Records a build, with each file that it may include, and returns its number. */
uint32_t code_record_build(const struct compilation *compilation);

/* The same for a link of earlier builds. */
uint32_t code_record_link(const char *options, const uint32_t *parts, size_t count);
