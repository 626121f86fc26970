// SPDX-License-Identifier: MIT
#include "shared/code/kernels/substitution.h"

/* Tokens that are read before the rest of the input. */
struct pending_tokens {
    struct lexemes rest;
    struct token_text *macro; /* that they came from, which is not expanded in them; or NULL */
    struct pending_tokens *below;
};

struct macro_reader {
    struct source_scan *scan;
    struct pending_tokens *top;
    struct lexeme put_back;
    lexeme_source *next; /* may be NULL */
    void *context;
    bool is_condition;
    unsigned depth;
};

struct macro_argument {
    struct lexemes written, expanded;
    bool is_expanded, is_variadic;
};

static struct lexemes expand_all(struct macro_reader *reader);

static void push(struct macro_reader *reader, struct lexemes tokens, struct token_text *macro)
{
    struct pending_tokens *top = SCAN_NEW(reader->scan, struct pending_tokens);

    *top = (struct pending_tokens){.rest = tokens, .macro = macro, .below = reader->top};
    reader->top = top;
    if (macro)
        macro->now.is_expanding = true;
}

static struct lexeme take(struct macro_reader *reader)
{
    struct lexeme lexeme = reader->put_back;

    if (lexeme.spelling) {
        reader->put_back.spelling = NULL;
        return lexeme;
    }
    for (; reader->top && !reader->top->rest.count; reader->top = reader->top->below)
        if (reader->top->macro)
            reader->top->macro->now.is_expanding = false;
    if (!reader->top)
        return reader->next ? reader->next(reader->context) : lexeme;
    scan_spend(reader->scan, 1);
    lexeme = *reader->top->rest.list;
    reader->top->rest = lexemes_after(reader->top->rest, 1);
    lexeme.is_final |= lexeme.spelling->now.is_expanding;
    return lexeme;
}

/* Takes the arguments that follow the opening parenthesis. */
static struct macro_argument *take_arguments(struct macro_reader *reader, struct lexemes parameters)
{
    struct source_scan *scan = reader->scan;
    size_t last = 0, index = 0, depth = 1;

    scan_spend(scan, parameters.count);
    for (size_t i = 0; i < parameters.count; i++)
        last += spelled(parameters.list[i].spelling, ",");

    struct macro_argument *arguments =
        scan_allocate(scan, &scan->pass, (last + 1) * sizeof *arguments);

    arguments[last].is_variadic = spelled(lexemes_at(parameters, parameters.count - 1), "...");
    for (struct lexeme lexeme; (lexeme = take(reader)).spelling;) {
        depth += spelled(lexeme.spelling, "(");
        depth -= spelled(lexeme.spelling, ")");
        if (depth == 0)
            break;
        if (depth == 1 && index < last && spelled(lexeme.spelling, ","))
            index++;
        else
            lexemes_add(scan, &arguments[index].written, lexeme);
    }
    return arguments;
}

static struct macro_argument *argument_named(struct source_scan *scan, struct lexemes parameters,
                                             struct macro_argument *arguments,
                                             const struct token_text *name)
{
    if (!arguments || !name || name->kind != TOKEN_NAME)
        return NULL;
    scan_spend(scan, parameters.count / 8);
    for (size_t i = 0; i < parameters.count; i++) {
        const struct token_text *each = parameters.list[i].spelling;

        if (each == name || (spelled(each, "...") && spelled(name, "__VA_ARGS__")))
            return arguments;
        arguments += spelled(each, ",");
    }
    return NULL;
}

static struct lexemes expanded(const struct macro_reader *outer, struct macro_argument *argument)
{
    struct macro_reader reader = {
        .scan = outer->scan, .is_condition = outer->is_condition, .depth = outer->depth + 1};

    if (scan_is_too_deep(reader.scan, reader.depth))
        scan_abandon(reader.scan);
    if (!argument->is_expanded) {
        push(&reader, argument->written, NULL);
        argument->expanded = expand_all(&reader);
        argument->is_expanded = true;
    }
    return argument->expanded;
}

static struct lexeme joined(struct source_scan *scan, const char *first, const char *second,
                            const char *third)
{
    size_t length = strlen(first) + strlen(second) + strlen(third);
    char *text = scan_allocate(scan, &scan->pass, length + 1);

    stpcpy(stpcpy(stpcpy(text, first), second), third);
    return (struct lexeme){.spelling = scan_spell(scan, text, length)};
}

/* The macro's body with its arguments in place, and with `#` and `##` applied. */
static struct lexemes replacement(const struct macro_reader *reader,
                                  const struct macro_definition *macro,
                                  struct macro_argument *arguments)
{
    struct source_scan *scan = reader->scan;
    struct lexemes body = macro->body, out = {0};
    bool left_is_empty = true;

    scan_spend(scan, body.count);
    for (size_t i = 0; i < body.count; i++) {
        bool pastes = spelled(body.list[i].spelling, "##") && i + 1 < body.count;

        i += pastes;

        bool quotes = arguments && spelled(body.list[i].spelling, "#") && i + 1 < body.count;

        i += quotes;

        struct macro_argument *argument =
            argument_named(scan, macro->parameters, arguments, body.list[i].spelling);
        struct lexemes piece = {.list = &body.list[i], .count = 1};
        struct lexeme string;

        if (argument && (quotes || pastes || spelled(lexemes_at(body, i + 1), "##")))
            piece = argument->written;
        else if (argument)
            piece = expanded(reader, argument);
        if (quotes) {
            string = joined(scan, "\"", piece.count ? piece.list->spelling->text : "", "\"");
            piece = (struct lexemes){.list = &string, .count = 1};
        }

        struct lexeme *left =
            pastes && !left_is_empty && out.count ? &out.list[out.count - 1] : NULL;

        left_is_empty = !piece.count && !left;
        /* GNU's ", ## __VA_ARGS__" pastes nothing, and drops the comma if there is no argument. */
        if (left && argument && argument->is_variadic && spelled(left->spelling, ",")) {
            out.count -= !piece.count;
        } else if (left && piece.count) {
            *left = joined(scan, left->spelling->text, piece.list->spelling->text, "");
            piece = lexemes_after(piece, 1);
        }
        for (size_t k = 0; k < piece.count; k++)
            lexemes_add(scan, &out, piece.list[k]);
    }
    return out;
}

/* Returns false if `lexeme` does not start the use of a macro. */
static bool expand(struct macro_reader *reader, struct lexeme lexeme)
{
    const struct macro_definition *macro = lexeme.is_final ? NULL : lexeme.spelling->now.macro;
    struct macro_argument *arguments = NULL;

    if (!macro)
        return false;
    if (macro->takes_arguments) {
        struct lexeme next = take(reader);

        if (!spelled(next.spelling, "(")) {
            reader->put_back = next;
            return false;
        }
        arguments = take_arguments(reader, macro->parameters);
    }
    push(reader, replacement(reader, macro, arguments), lexeme.spelling);
    return true;
}

static struct lexemes expand_all(struct macro_reader *reader)
{
    struct lexemes out = {0};
    bool follows_defined = false;

    for (struct lexeme lexeme; (lexeme = take(reader)).spelling;) {
        lexeme.is_final |= follows_defined;
        if (!spelled(lexeme.spelling, "("))
            follows_defined = reader->is_condition && spelled(lexeme.spelling, "defined");
        if (!expand(reader, lexeme))
            lexemes_add(reader->scan, &out, lexeme);
    }
    return out;
}

struct lexemes substitute_input(struct source_scan *scan, lexeme_source *next, void *context)
{
    return expand_all(&(struct macro_reader){.scan = scan, .next = next, .context = context});
}

struct lexemes substitute_condition(struct source_scan *scan, struct lexemes condition)
{
    struct macro_reader reader = {.scan = scan, .is_condition = true};

    push(&reader, condition, NULL);
    return expand_all(&reader);
}
