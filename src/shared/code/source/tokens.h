// SPDX-License-Identifier: MIT
/* Cuts the C source of a kernel into tokens, in place and without allocating. */
#pragma once

#include "shared/base/basics.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_OTHER, /* punctuation, or a whole string or character literal */
};

struct token {
    enum token_kind kind;
    bool starts_line;
    const char *text;
    size_t length;
};

struct lexer {
    const char *at, *end;
    bool at_line_start;
};

struct lexer lexer_over(const char *text, size_t length);

/* Skips spaces, comments and line continuations. */
struct token lexer_next(struct lexer *lexer);

/* Moves past the rest of the line, and returns a lexer over just that. */
struct lexer lexer_take_line(struct lexer *lexer);

static ALWAYS_INLINE bool token_is(struct token token, const char *text)
{
    size_t length = strlen(text);

    return token.length == length && memcmp(token.text, text, length) == 0;
}

bool tokens_equal(struct token a, struct token b);
