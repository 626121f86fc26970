// SPDX-License-Identifier: MIT
/* Finds the #include lines of a source, under whatever conditions they stand. */
#pragma once

#include "shared/code/source/macros.h"

#include <limits.h>

#define INCLUDE_MAX_DEPTH 64

struct include {
    const char *start, *end; /* of the directive */
    bool is_pragma_once;     /* then there is no name */
    struct span spelling;    /* the rest of the line after `include` */
};

/* The next #include or #pragma once. Each #define on the way goes to `macros`, unless NULL. */
bool includes_next(struct lexer *source, struct macros *macros, struct include *include);

/*
 * The file name in an #include. Besides "a.h" and <a.h>, it may be a macro that expands to either.
 * A macro with arguments is assumed to turn them into a string.
 */
bool include_path(const struct include *include, const struct macros *macros,
                  char path[static PATH_MAX]);

/* The folder of the next -I in `*options`, which is moved past it. */
bool includes_next_folder(const char **options, char folder[static PATH_MAX]);
