// SPDX-License-Identifier: MIT
#include "shared/code/source/tokens.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_character(char c)
{
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* Inline, so that a comparison with a literal becomes one instruction. */
static ALWAYS_INLINE bool looking_at(const struct lexer *lexer, const char *text)
{
    size_t length = strlen(text);

    return (size_t)(lexer->end - lexer->at) >= length && memcmp(lexer->at, text, length) == 0;
}

static bool skip_continuation(struct lexer *lexer)
{
    size_t length = looking_at(lexer, "\\\n") ? 2 : looking_at(lexer, "\\\r\n") ? 3 : 0;

    lexer->at += length;
    return length != 0;
}

static void skip_space(struct lexer *lexer)
{
    while (lexer->at < lexer->end) {
        if ((unsigned char)*lexer->at <= ' ') {
            lexer->at_line_start |= *lexer->at++ == '\n';
        } else if (looking_at(lexer, "//")) {
            while (lexer->at < lexer->end && *lexer->at != '\n')
                if (!skip_continuation(lexer))
                    lexer->at++;
        } else if (looking_at(lexer, "/*")) {
            const char *close =
                memmem(lexer->at + 2, (size_t)(lexer->end - lexer->at) - 2, "*/", 2);

            lexer->at = close ? close + 2 : lexer->end;
        } else if (!skip_continuation(lexer)) {
            return;
        }
    }
}

static void skip_literal(struct lexer *lexer)
{
    char quote = *lexer->at++;

    while (lexer->at < lexer->end && *lexer->at != '\n') {
        if (skip_continuation(lexer))
            continue;

        char c = *lexer->at++;

        if (c == quote)
            return;
        if (c == '\\' && lexer->at < lexer->end)
            lexer->at++;
    }
}

/* These have two characters: && || == != <= >= << >> and ##. All others have one. */
static size_t punctuation_length(const struct lexer *lexer)
{
    char first = lexer->at[0], second = lexer->end - lexer->at > 1 ? lexer->at[1] : '\0';
    const char *before_second = second == '=' ? "=!<>" : second == first ? "&|<>#" : NULL;

    return before_second && strchr(before_second, first) ? 2 : 1;
}

struct lexer lexer_over(const char *text, size_t length)
{
    struct lexer lexer = {text, text + length, true};

    if (looking_at(&lexer, "\xef\xbb\xbf"))
        lexer.at += 3;
    return lexer;
}

struct token lexer_next(struct lexer *lexer)
{
    skip_space(lexer);

    struct token token = {
        .kind = TOKEN_OTHER, .starts_line = lexer->at_line_start, .text = lexer->at, .length = 0};

    if (lexer->at == lexer->end) {
        token.kind = TOKEN_END;
    } else if (is_name_character(*lexer->at)) {
        token.kind = is_digit(*lexer->at) ? TOKEN_NUMBER : TOKEN_NAME;
        while (lexer->at < lexer->end && is_name_character(*lexer->at))
            lexer->at++;
    } else if (*lexer->at == '"' || *lexer->at == '\'') {
        skip_literal(lexer);
    } else {
        lexer->at += punctuation_length(lexer);
    }
    token.length = (size_t)(lexer->at - token.text);
    lexer->at_line_start = false;
    return token;
}

struct lexer lexer_take_line(struct lexer *lexer)
{
    struct lexer line = {lexer->at, lexer->at, false};

    for (;;) {
        struct lexer ahead = *lexer;
        struct token token = lexer_next(&ahead);

        if (token.kind == TOKEN_END || token.starts_line)
            return line;
        *lexer = ahead;
        line.end = ahead.at;
    }
}

bool tokens_equal(struct token a, struct token b)
{
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}
