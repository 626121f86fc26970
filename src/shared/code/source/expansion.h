// SPDX-License-Identifier: MIT
/*
 * Expands macros as the preprocessor does, but without knowing which of a macro's definitions is in
 * force: the caller goes through the combinations. Work and output are bounded.
 */
#pragma once
#include "shared/code/source/macros.h"

#define EXPANSION_MAX_CHOICES 8
#define EXPANSION_MAX_DEPTH 32 /* a level takes up to 1 KB of the program's stack */

struct words {
    char *text; /* on the heap, without a NUL */
    size_t length, capacity;
};

struct lexer words_lexer(const struct words *words);

struct macro_expansion {
    /* Set by the caller: */
    const struct macros *macros;
    uint64_t budget; /* tokens left to process; expansion stops at 0 */
    uint32_t line;   /* for __LINE__ */
    /* Private, and zero at first: */
    struct choice {
        struct token name;
        size_t taken, count;
    } choices[EXPANSION_MAX_CHOICES];
    size_t choice_count;
    struct token active[EXPANSION_MAX_DEPTH];
    size_t depth;
};

/* Expands `token`, which has just been taken from `rest`, with the arguments that follow it. */
void expansion_add(struct macro_expansion *expansion, struct token token, struct lexer *rest,
                   struct words *out);

/* Moves on to the next combination of the definitions that were met. False after the last. */
bool expansion_next_choice(struct macro_expansion *expansion);
