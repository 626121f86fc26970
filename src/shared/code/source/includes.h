// SPDX-License-Identifier: MIT
/* Finds the #include lines of a source, under whatever conditions they stand. */
#pragma once

#include "shared/code/source/macros.h"

#include <limits.h>

#define INCLUDE_MAX_DEPTH 64

struct include {
    const char *start, *end; /* of the directive */
    bool is_pragma_once;     /* then there is no name */
    struct span spelling;    /* all behind the word include */
};

/* The next #include or #pragma once. Each #define on the way goes to `macros`, unless NULL. */
bool includes_next(struct lexer *source, struct macros *macros, struct include *include);

/*
 * The file that it names. Beside "a.h" and <a.h>, this follows a macro that stands for one, and
 * takes one with arguments to make a string of them.
 */
bool include_path(const struct include *include, const struct macros *macros,
                  char path[static PATH_MAX]);

/* The folder of the next -I in `*options`, which is moved past it. */
bool includes_next_folder(const char **options, char folder[static PATH_MAX]);
