// SPDX-License-Identifier: MIT
/*
 * A kernel's parameters, as a `signature` event stores them. Each is "ROLE|TYPE|ELEMENT|NAME;":
 * the role's letter, the type as declared, what that resolves to (or nothing), and the name.
 */
#pragma once

#include "shared/events/elements.h"

/* The name shown for memory that a kernel reaches only through pointers stored in memory. */
#define INDIRECT_NAME "(indirect)"

enum parameter_role {
    ROLE_UNKNOWN = '?', /* the runtime would not say */
    ROLE_VALUE = 'v',
    ROLE_INPUT = 'r',  /* memory that the kernel cannot write */
    ROLE_OUTPUT = 'w', /* memory that it may write */
    ROLE_LOCAL = 'l',
};

struct parameter {
    enum parameter_role role;
    const char *type;
    const char *name;
    struct element element;
};

/* Appends one parameter to the heap string `*text`, which may be NULL. False without memory. */
bool parameters_append(char **text, enum parameter_role role, const char *type, const char *element,
                       const char *name);

size_t parameters_count(const char *text);

/* Cuts `text` up in place. `parameters` has room for parameters_count(text), and points into it. */
void parameters_parse(char *text, struct parameter *parameters);
