// SPDX-License-Identifier: MIT
/*
 * A build's macros, and the conditions that follow from them. What only the compiler knows, such as
 * its own macros and the contents of files that were not read, is "maybe", never a guess.
 */
#pragma once

#include "shared/code/source/tokens.h"

enum truth {
    NO,
    MAYBE,
    YES,
};

struct macro {
    struct token name;
    struct lexer body;
    enum truth defined;
    bool takes_arguments;
    struct lexer parameters; /* the text between its parentheses, if it takes arguments */
};

struct macros {
    struct macro *list; /* on the heap; later entries replace earlier ones */
    size_t count, capacity;
    bool incomplete; /* a file was included, so any name may be a macro */
};

/* Reads what follows the word `define`. */
struct macro macro_read(struct lexer definition);

void macros_add(struct macros *macros, struct macro macro);

#define OPTION_SPACES " \t\r\n"

/* The end of a build option, which may hold spaces inside quotes. */
const char *option_end(const char *option);

/* Adds the macros of a build's -D options. `options` must outlive `macros`. */
void macros_add_options(struct macros *macros, const char *options);

/* The last #define, #undef or -D of that name, or NULL. */
const struct macro *macros_find(const struct macros *macros, struct token name);

enum truth macros_defined(const struct macros *macros, struct token name);

/* The value of the expression of an #if. */
enum truth macros_evaluate(const struct macros *macros, struct lexer expression);
