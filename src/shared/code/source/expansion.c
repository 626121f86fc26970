// SPDX-License-Identifier: MIT
#include "shared/code/source/expansion.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PARAMETERS 32
#define MAX_WORDS_BYTES (4u << 20)

struct macro_invocation {
    struct token names[MAX_PARAMETERS];
    struct lexer arguments[MAX_PARAMETERS];
    size_t count;
    bool is_variadic;
};

static void add(struct words *out, const char *text, size_t length)
{
    if (!length || out->length + length > MAX_WORDS_BYTES)
        return;
    if (out->length + length > out->capacity) {
        size_t capacity = 2 * (out->length + length);
        char *grown = realloc(out->text, capacity);

        if (!grown)
            return;
        out->text = grown;
        out->capacity = capacity;
    }
    memcpy(out->text + out->length, text, length);
    out->length += length;
}

struct lexer words_lexer(const struct words *words)
{
    return lexer_over(words->length ? words->text : "", words->length);
}

/* Takes a token, and copies the space before it unless it is the first: `#` preserves spaces. */
static struct token next_spaced(struct lexer *lexer, bool *is_first, struct words *out)
{
    const char *before = lexer->at;
    struct token token = lexer_next(lexer);

    if (token.kind != TOKEN_END && token.text != before && !*is_first)
        add(out, " ", 1);
    *is_first = false;
    return token;
}

static struct token peek(struct lexer lexer)
{
    return lexer_next(&lexer);
}

static void add_expanded(struct macro_expansion *expansion, struct lexer lexer, struct words *out)
{
    bool is_first = true;

    for (struct token token;
         expansion->budget && (token = next_spaced(&lexer, &is_first, out)).kind != TOKEN_END;)
        expansion_add(expansion, token, &lexer, out);
}

static void add_plain(struct lexer lexer, bool is_quoted, struct words *out)
{
    bool is_first = true;

    add(out, "\"", is_quoted);
    for (struct token token; (token = next_spaced(&lexer, &is_first, out)).kind != TOKEN_END;) {
        for (size_t i = 0; i < token.length; i++) {
            add(out, "\\", is_quoted && (token.text[i] == '"' || token.text[i] == '\\'));
            add(out, &token.text[i], 1);
        }
    }
    add(out, "\"", is_quoted);
}

/* The definition that the current combination chooses, counted from the last; or NULL. */
static const struct macro *definition_of(struct macro_expansion *expansion, struct token name)
{
    const struct macros *macros = expansion->macros;
    struct choice *choice = expansion->choices, *end = choice + expansion->choice_count;
    const struct macro *found = NULL;
    size_t count = 0;

    for (size_t i = 0; i < expansion->depth; i++)
        if (tokens_equal(expansion->active[i], name))
            return NULL;
    while (choice < end && !tokens_equal(choice->name, name))
        choice++;
    for (size_t i = macros->count; i-- > 0;)
        if (tokens_equal(macros->list[i].name, name) &&
            count++ == (choice < end ? choice->taken : 0))
            found = &macros->list[i];
    /* Store the macro's own token, since `name` may point into text that is about to be freed. */
    if (found && count > 1 && choice == end && expansion->choice_count < EXPANSION_MAX_CHOICES)
        expansion->choices[expansion->choice_count++] = (struct choice){found->name, 0, count};
    return found;
}

bool expansion_next_choice(struct macro_expansion *expansion)
{
    for (; expansion->choice_count; expansion->choice_count--) {
        struct choice *last = &expansion->choices[expansion->choice_count - 1];

        if (++last->taken < last->count)
            return true;
    }
    return false;
}

static void take_parameters(struct lexer parameters, struct macro_invocation *invocation)
{
    static const char rest[] = "__VA_ARGS__";
    struct token previous = {.kind = TOKEN_END};

    for (struct token token; (token = lexer_next(&parameters)).kind != TOKEN_END;
         previous = token) {
        bool is_unnamed =
            token_is(token, ".") && !invocation->is_variadic && previous.kind != TOKEN_NAME;

        invocation->is_variadic |= token_is(token, ".");
        if ((token.kind == TOKEN_NAME || is_unnamed) && invocation->count < MAX_PARAMETERS)
            invocation->names[invocation->count++] = is_unnamed
                                                         ? (struct token){.kind = TOKEN_NAME,
                                                                          .starts_line = false,
                                                                          .text = rest,
                                                                          .length = strlen(rest)}
                                                         : token;
    }
}

static void take_arguments(struct lexer *rest, struct macro_invocation *invocation)
{
    size_t index = 0, depth = 1;

    lexer_next(rest);
    for (size_t i = 0; i < MAX_PARAMETERS; i++)
        invocation->arguments[i] = (struct lexer){.at = rest->at, .end = rest->at};
    for (struct token token; (token = lexer_next(rest)).kind != TOKEN_END;) {
        depth += token_is(token, "(");
        depth -= token_is(token, ")");
        if (depth == 0)
            return;
        if (depth == 1 && token_is(token, ",") && index + 1 < invocation->count)
            invocation->arguments[++index] = (struct lexer){.at = rest->at, .end = rest->at};
        else
            invocation->arguments[index].end = rest->at;
    }
}

static const struct lexer *argument_for(const struct macro_invocation *invocation,
                                        struct token name)
{
    for (size_t i = 0; i < invocation->count; i++)
        if (tokens_equal(invocation->names[i], name))
            return &invocation->arguments[i];
    return NULL;
}

static void substitute(struct macro_expansion *expansion, struct lexer body,
                       const struct macro_invocation *invocation, struct words *out)
{
    for (bool is_first = true, pastes = false; expansion->budget;
         expansion->budget -= !!expansion->budget) {
        bool is_operator = token_is(peek(body), "##");

        is_first |= is_operator || pastes;

        struct token token = next_spaced(&body, &is_first, out);
        const struct lexer *argument = argument_for(invocation, token);

        if (token.kind == TOKEN_END)
            return;
        if (token_is(token, "#") && argument_for(invocation, peek(body)))
            add_plain(*argument_for(invocation, lexer_next(&body)), true, out);
        else if (argument && (pastes || token_is(peek(body), "##")))
            add_plain(*argument, false, out);
        else if (argument)
            add_expanded(expansion, *argument, out);
        else if (!is_operator)
            add(out, token.text, token.length);
        pastes = is_operator;
    }
}

/* Expands a result again. A macro's name at its end takes its arguments from `rest`. */
static void rescan(struct macro_expansion *expansion, const struct macro *macro,
                   struct lexer result, struct lexer *rest, struct words *out)
{
    bool is_first = true;

    expansion->active[expansion->depth++] = macro->name;
    for (struct token token;
         expansion->budget && (token = next_spaced(&result, &is_first, out)).kind != TOKEN_END;)
        expansion_add(expansion, token, peek(result).kind == TOKEN_END ? rest : &result, out);
    expansion->depth--;
}

void expansion_add(struct macro_expansion *expansion, struct token token, struct lexer *rest,
                   struct words *out)
{
    const struct macro *macro = token.kind == TOKEN_NAME && expansion->depth < EXPANSION_MAX_DEPTH
                                    ? definition_of(expansion, token)
                                    : NULL;
    char number[16];

    expansion->budget -= expansion->budget != 0;
    if (token_is(token, "__LINE__")) {
        add(out, number, (size_t)snprintf(number, sizeof number, "%u", expansion->line));
        return;
    }
    if (!macro || (macro->takes_arguments && !token_is(peek(*rest), "("))) {
        add(out, token.text, token.length);
        return;
    }

    /* On the heap, since a thread of the program's may have a small stack. */
    struct macro_invocation *invocation = calloc(1, sizeof *invocation);
    struct words result = {0};

    if (invocation && macro->takes_arguments) {
        take_parameters(macro->parameters, invocation);
        take_arguments(rest, invocation);
    }
    /* An argument may use the macro itself, so push an empty name, which only counts the depth. */
    expansion->active[expansion->depth++] =
        (struct token){.kind = TOKEN_END, .starts_line = false, .text = ""};
    if (invocation)
        substitute(expansion, macro->body, invocation, &result);
    expansion->depth--;
    free(invocation);
    rescan(expansion, macro, words_lexer(&result), rest, out);
    free(result.text);
}
