// SPDX-License-Identifier: MIT
/* The variables that bring flyrec's library, and the user's options, into a program. */
#pragma once

#include "schema/settings.h"

struct environment {
    char **assignments; /* "NAME=value" */
    size_t count;
};

/* Builds on the variables of this process: another preloaded library or layer stays. */
bool environment_build(struct environment *environment, const struct settings *settings,
                       struct error *error);

void environment_add(struct environment *environment, const char *name, const char *value);
/* The library that is preloaded. */
bool environment_find_library(char library[static PATH_MAX], struct error *error);

void environment_free(struct environment *environment);
