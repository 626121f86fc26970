// SPDX-License-Identifier: MIT
#include "shared/code/source/indexing.h"

#include "shared/code/source/tokens.h"

#include <stdlib.h>

#define MAX_TOKENS 4096            /* in a kernel's body; a longer one is left unknown */
#define MAX_MACRO_STEPS (1u << 20) /* comparisons of names in macros with names in a body */
#define MAX_IDS 4
#define MARGIN 8 /* empty tokens on both sides of the body, so that patterns may look past it */

struct body {
    struct token room[MARGIN + MAX_TOKENS + MARGIN];
    struct token *first, *end;
    const struct token *first_branch; /* from here on, not every work-item runs every statement */
    bool is_in_macro[MAX_TOKENS];     /* a macro's text has the same name */
    bool calls_macro;
    size_t macro_steps;
    struct token ids[MAX_IDS]; /* variables that always hold the global id */
    size_t id_count;
};

static bool is_one_of(struct token token, const char *words)
{
    if (!token.text || !token.length || !strchr(words, *token.text))
        return false;
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == token.length && memcmp(words, token.text, length) == 0)
            return true;
    }
    return false;
}

static bool is_branch(struct token token)
{
    return is_one_of(token, "if for while do switch return goto sizeof ? && || #");
}

/* Moves past the bracket that closes one which has just been taken. */
static void skip_brackets(struct lexer *lexer, const char *open, const char *close)
{
    struct token token;

    for (size_t depth = 1; depth && (token = lexer_next(lexer)).kind != TOKEN_END;)
        depth += (size_t)token_is(token, open) - (size_t)token_is(token, close);
}

/* Finds the text between the braces of the function. False unless it has just one definition. */
static bool find_body(const char *source, const char *name, struct lexer *body)
{
    struct lexer lexer = lexer_over(source, strlen(source));
    size_t definitions = 0;

    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        if (token.starts_line && token_is(token, "#"))
            lexer_take_line(&lexer);
        if (!token_is(token, name))
            continue;

        struct lexer ahead = lexer;

        if (!token_is(lexer_next(&ahead), "("))
            continue;
        skip_brackets(&ahead, "(", ")");
        lexer = ahead;
        if (!token_is(lexer_next(&ahead), "{"))
            continue;
        *body = ahead;
        skip_brackets(&ahead, "{", "}");
        body->end = ahead.at;
        definitions++;
    }
    return definitions == 1;
}

static bool read_body(struct body *body, struct lexer lexer)
{
    body->first = body->end = body->room + MARGIN;
    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END; *body->end++ = token)
        if (body->end == body->first + MAX_TOKENS)
            return false;
    for (body->first_branch = body->first;
         body->first_branch < body->end && !is_branch(*body->first_branch);)
        body->first_branch++;
    return true;
}

static const struct token *find_name(const struct body *body, struct token name)
{
    for (const struct token *at = body->first; at < body->end; at++)
        if (tokens_equal(*at, name))
            return at;
    return NULL;
}

/* Notes what the text of a macro could do to the body. Returns whether it has a branch. */
static bool note_macro(struct body *body, struct lexer text)
{
    bool branches = false;

    for (struct token token;
         body->macro_steps <= MAX_MACRO_STEPS && (token = lexer_next(&text)).kind != TOKEN_END;) {
        const struct token *same = token.kind == TOKEN_NAME ? find_name(body, token) : NULL;

        body->macro_steps += (size_t)(body->end - body->first);
        if (same)
            body->is_in_macro[same - body->first] = true;
        branches |= is_branch(token);
    }
    return branches;
}

/* False if there are too many to look through. */
static bool note_macros(struct body *body, const char *source, const char *options)
{
    struct lexer lexer = lexer_over(source, strlen(source));
    bool may_branch = note_macro(body, lexer_over(options, strlen(options)));
    bool uses_macro = may_branch;

    for (struct token token;
         body->macro_steps <= MAX_MACRO_STEPS && (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        if (!token.starts_line || !token_is(token, "#"))
            continue;

        struct lexer line = lexer_take_line(&lexer);
        struct token directive = lexer_next(&line), name = lexer_next(&line);

        if (token_is(directive, "include")) {
            may_branch = uses_macro = true;
        } else if (token_is(directive, "define")) {
            const struct token *use = find_name(body, name);

            body->macro_steps += (size_t)(body->end - body->first);
            uses_macro |= use != NULL;
            body->calls_macro |= use && token_is(use[1], "(");
            may_branch |= note_macro(body, line);
        }
    }
    if (may_branch && uses_macro)
        body->first_branch = body->first;
    return body->macro_steps <= MAX_MACRO_STEPS;
}

static bool is_in_macro(const struct body *body, struct token name)
{
    const struct token *first = find_name(body, name);

    return first && body->is_in_macro[first - body->first];
}

static bool is_wide_integer(struct token token)
{
    return is_one_of(token, "int uint unsigned long ulong size_t ptrdiff_t");
}

/* The token after a call for the global id, which may be cast; NULL if none begins here. */
static const struct token *past_global_id(const struct token *at)
{
    if (token_is(at[0], "(") && is_wide_integer(at[1]) && token_is(at[2], ")"))
        at += 3;
    return token_is(at[0], "get_global_id") && token_is(at[1], "(") &&
                   is_one_of(at[2], "0 0u 0U") && token_is(at[3], ")")
               ? at + 4
               : NULL;
}

/* `++` and `+=` are two tokens each. */
static bool may_change(const struct body *body, const struct token *at)
{
    bool is_stepped = (is_one_of(at[1], "+ -") && tokens_equal(at[1], at[2])) ||
                      (is_one_of(at[-1], "+ -") && tokens_equal(at[-1], at[-2]));
    bool is_assigned =
        token_is(at[1], "=") || (is_one_of(at[1], "+ - * / % & | ^ << >>") && token_is(at[2], "="));
    bool is_declared = at[-1].kind == TOKEN_NAME && !token_is(at[-1], "return");

    return is_stepped || is_assigned || is_declared || token_is(at[-1], "&") ||
           (body->calls_macro && is_one_of(at[-1], "( ,") && is_one_of(at[1], ") ,"));
}

static void find_ids(struct body *body)
{
    for (const struct token *at = body->first; at < body->end && body->id_count < MAX_IDS; at++) {
        const struct token *after = token_is(at[1], "=") ? past_global_id(at + 2) : NULL;
        bool is_id = after && is_one_of(*after, "; ,") &&
                     is_wide_integer(at[token_is(at[-1], "const") ? -2 : -1]) &&
                     find_name(body, *at) == at && !is_in_macro(body, *at);

        for (const struct token *use = at + 1; is_id && use < body->end; use++)
            is_id = !tokens_equal(*use, *at) || !may_change(body, use);
        if (is_id)
            body->ids[body->id_count++] = *at;
    }
}

static bool is_own_element(const struct body *body, const struct token *at)
{
    if (token_is(at[-1], "&") || !token_is(at[1], "["))
        return false;

    const struct token *after = past_global_id(at + 2);

    for (size_t i = 0; !after && i < body->id_count; i++)
        after = tokens_equal(at[2], body->ids[i]) ? at + 3 : NULL;
    return after && token_is(*after, "]");
}

static enum indexing indexing_of(const struct body *body, const char *parameter)
{
    struct token name = {.kind = TOKEN_NAME, .text = parameter, .length = strlen(parameter)};
    enum indexing indexing = INDEXING_UNKNOWN;

    if (is_in_macro(body, name))
        return INDEXING_UNKNOWN;
    for (const struct token *at = body->first; at < body->end; at++) {
        bool is_member = token_is(at[-1], ".") || (token_is(at[-1], ">") && token_is(at[-2], "-"));

        if (!tokens_equal(*at, name) || is_member)
            continue;
        if (!is_own_element(body, at))
            return INDEXING_UNKNOWN;
        if (indexing == INDEXING_UNKNOWN)
            indexing = at < body->first_branch ? INDEXING_EVERY_ITEM : INDEXING_SOME_ITEMS;
    }
    return indexing;
}

bool source_indexing(const char *source, const char *options, const char *name,
                     const struct parameter *parameters, size_t count, uint8_t *indexing)
{
    struct lexer text;
    struct body *body = find_body(source, name, &text) ? calloc(1, sizeof *body) : NULL;
    bool knows_any = false;

    memset(indexing, INDEXING_UNKNOWN, count);
    if (body && read_body(body, text) && note_macros(body, source, options)) {
        find_ids(body);
        for (size_t i = 0; i < count; i++) {
            indexing[i] = (uint8_t)indexing_of(body, parameters[i].name);
            knows_any |= indexing[i] != INDEXING_UNKNOWN;
        }
    }
    free(body);
    return knows_any;
}
