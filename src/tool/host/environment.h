// SPDX-License-Identifier: MIT
/* The variables that bring flyrec's library, and the user's options, into a program. */
#pragma once

#include "shared/settings/settings.h"

#include <limits.h>

struct environment {
    char **assignments; /* "NAME=value" */
    size_t count;
};

/* Extends this process's variables, so that another preloaded library or layer is kept. */
bool environment_build(struct environment *environment, const struct settings *settings,
                       struct error *error);

void environment_add(struct environment *environment, const char *name, const char *value);

/* Removes the tracer from LD_PRELOAD if it cannot be loaded into `program`. */
void environment_drop_preload(struct environment *environment, const char *program);

/* The path of the library that is preloaded, in a form that LD_PRELOAD can take. */
bool environment_find_library(char library[static PATH_MAX], struct error *error);

void environment_free(struct environment *environment);
