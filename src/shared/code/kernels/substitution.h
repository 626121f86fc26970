// SPDX-License-Identifier: MIT
/* Replaces macros exactly as the preprocessor does, with the definitions that are in force. */
#pragma once

#include "shared/code/kernels/scan.h"

struct macro_definition {
    bool takes_arguments;
    struct lexemes parameters; /* what is between its parentheses */
    struct lexemes body;
};

/* Gives the next token of the input, or a zeroed one at its end. It may change the macros. */
typedef struct lexeme lexeme_source(void *context);

/* The whole input, with its macros replaced. A string made by `#` has only its first token. */
struct lexemes substitute_input(struct source_scan *scan, lexeme_source *next, void *context);

/* The same for the expression of an #if, in which the operand of `defined` is left as it is. */
struct lexemes substitute_condition(struct source_scan *scan, struct lexemes condition);
