// SPDX-License-Identifier: MIT
#include "shared/code/source/typedefs.h"

#include "shared/code/source/macros.h"
#include "shared/events/elements.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_NESTING 64
#define MAX_WORDS 8
#define MAX_EXPANSION_DEPTH 8

/* One #if and its branches. */
struct condition {
    enum truth active; /* whether this branch and all that enclose it are compiled */
    enum truth taken;  /* whether an earlier branch was taken */
};

/* The words of the typedef being read, with macros expanded. */
struct typedef_words {
    bool open;
    bool plain; /* nothing but names so far */
    struct token words[MAX_WORDS];
    size_t count;
    struct token last_name;
};

struct typedef_scanner {
    struct typedefs *typedefs;
    struct macros macros;
    struct condition conditions[MAX_NESTING];
    size_t nesting;
    size_t braces;
    struct typedef_words declaration;
};

static enum truth both(enum truth a, enum truth b)
{
    return a < b ? a : b;
}

static enum truth active(const struct typedef_scanner *scanner)
{
    return scanner->conditions[scanner->nesting].active;
}

static void enter_branch(struct typedef_scanner *scanner, enum truth holds)
{
    struct condition *condition = &scanner->conditions[scanner->nesting];

    condition->active = both(condition[-1].active, both(holds, YES - condition->taken));
    if (holds > condition->taken)
        condition->taken = holds;
}

static void define(struct typedef_scanner *scanner, struct lexer line, enum truth defined)
{
    struct macro macro = macro_read(line);

    macro.defined = active(scanner) == MAYBE ? MAYBE : defined;
    macros_add(&scanner->macros, macro);
}

/* The test of an #ifndef. An include guard counts as undefined, even with a reserved name. */
static enum truth is_undefined(const struct typedef_scanner *scanner, struct token name,
                               struct lexer ahead)
{
    bool guard = !macros_find(&scanner->macros, name) && token_is(lexer_next(&ahead), "#") &&
                 token_is(lexer_next(&ahead), "define") && tokens_equal(lexer_next(&ahead), name) &&
                 lexer_next(&ahead).starts_line;

    return guard ? YES : YES - macros_defined(&scanner->macros, name);
}

/* Returns false if the conditions nest too deeply to follow. */
static bool directive(struct typedef_scanner *scanner, struct lexer *source)
{
    struct lexer line = lexer_take_line(source);
    struct token name = lexer_next(&line);

    if (token_is(name, "if") || token_is(name, "ifdef") || token_is(name, "ifndef")) {
        if (++scanner->nesting == MAX_NESTING)
            return false;
        scanner->conditions[scanner->nesting].taken = NO;
        if (token_is(name, "if"))
            enter_branch(scanner, macros_evaluate(&scanner->macros, line));
        else if (token_is(name, "ifdef"))
            enter_branch(scanner, macros_defined(&scanner->macros, lexer_next(&line)));
        else
            enter_branch(scanner, is_undefined(scanner, lexer_next(&line), *source));
    } else if (token_is(name, "elif") && scanner->nesting) {
        enter_branch(scanner, macros_evaluate(&scanner->macros, line));
    } else if (token_is(name, "else") && scanner->nesting) {
        enter_branch(scanner, YES);
    } else if (token_is(name, "endif") && scanner->nesting) {
        scanner->nesting--;
    } else if (active(scanner) != NO && (token_is(name, "define") || token_is(name, "undef"))) {
        define(scanner, line, token_is(name, "define") ? YES : NO);
    } else if (active(scanner) != NO && token_is(name, "include")) {
        scanner->macros.incomplete = true;
    }
    return true;
}

static struct typedef_entry *find(const struct typedefs *typedefs, const char *name)
{
    for (size_t i = 0; i < typedefs->count; i++)
        if (strcmp(typedefs->list[i].name, name) == 0)
            return &typedefs->list[i];
    return NULL;
}

static void remember(struct typedefs *typedefs, const struct typedef_entry *entry)
{
    struct typedef_entry *earlier = find(typedefs, entry->name);

    if (earlier) {
        if (strcmp(earlier->element, entry->element) != 0)
            earlier->element[0] = '\0';
        return;
    }
    if (typedefs->count == typedefs->capacity) {
        size_t capacity = max_u64(16, 2 * typedefs->capacity);
        struct typedef_entry *list = realloc(typedefs->list, capacity * sizeof *list);

        if (!list)
            return;
        *typedefs = (struct typedefs){list, typedefs->count, capacity};
    }
    typedefs->list[typedefs->count++] = *entry;
}

static void end_declaration(struct typedef_scanner *scanner)
{
    const struct typedef_words *declaration = &scanner->declaration;
    struct typedef_entry entry = {"", ""};
    char type[MAX_WORDS * TYPE_NAME_MAX] = "";
    size_t length = 0;

    if (!declaration->last_name.length || declaration->last_name.length >= sizeof entry.name)
        return;
    memcpy(entry.name, declaration->last_name.text, declaration->last_name.length);
    for (size_t i = 0; declaration->plain && i + 1 < declaration->count; i++)
        length += (size_t)snprintf(type + length, sizeof type - length, "%s%.*s", i ? " " : "",
                                   (int)min_u64(declaration->words[i].length, TYPE_NAME_MAX - 2),
                                   declaration->words[i].text);
    strncat(entry.element, typedefs_resolve(scanner->typedefs, type), sizeof entry.element - 1);
    /* An included file may hold the other branch's typedef of the same name. */
    if (active(scanner) == MAYBE && scanner->macros.incomplete)
        entry.element[0] = '\0';
    remember(scanner->typedefs, &entry);
}

static void add_word(struct typedef_scanner *scanner, struct token token, unsigned depth)
{
    struct typedef_words *declaration = &scanner->declaration;
    const struct macro *macro =
        token.kind == TOKEN_NAME ? macros_find(&scanner->macros, token) : NULL;

    if (macro && macro->defined == YES && !macro->takes_arguments && depth < MAX_EXPANSION_DEPTH) {
        struct lexer body = macro->body;

        for (size_t i = 0; (token = lexer_next(&body)).kind != TOKEN_END; i++) {
            declaration->plain &= i < MAX_WORDS;
            if (declaration->plain)
                add_word(scanner, token, depth + 1);
        }
    } else if (token.kind != TOKEN_NAME) {
        declaration->plain = false;
    } else if (!token_is(token, "const") && !token_is(token, "volatile")) {
        declaration->last_name = token;
        declaration->plain &= declaration->count < MAX_WORDS && (!macro || macro->defined == NO);
        if (declaration->plain)
            declaration->words[declaration->count++] = token;
    }
}

static void ordinary_token(struct typedef_scanner *scanner, struct token token)
{
    struct typedef_words *declaration = &scanner->declaration;

    if (token_is(token, "{")) {
        scanner->braces++;
        declaration->plain = false;
    } else if (scanner->braces) {
        scanner->braces -= token_is(token, "}");
    } else if (token_is(token, "typedef")) {
        *declaration = (struct typedef_words){.open = true, .plain = true};
    } else if (declaration->open && token_is(token, ";")) {
        end_declaration(scanner);
        declaration->open = false;
    } else if (declaration->open) {
        add_word(scanner, token, 0);
    }
}

void typedefs_scan(struct typedefs *typedefs, const char *source, const char *options)
{
    struct typedef_scanner scanner = {.typedefs = typedefs, .conditions = {{YES, NO}}};
    struct lexer lexer = lexer_over(source, strlen(source));

    typedefs->count = 0;
    macros_add_options(&scanner.macros, options);
    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        if (!token.starts_line || !token_is(token, "#")) {
            if (active(&scanner) != NO)
                ordinary_token(&scanner, token);
        } else if (!directive(&scanner, &lexer)) {
            typedefs->count = 0;
            break;
        }
    }
    free(scanner.macros.list);
}

void typedefs_merge(struct typedefs *typedefs, const struct typedefs *from)
{
    for (size_t i = 0; i < from->count; i++)
        remember(typedefs, &from->list[i]);
}

const char *typedefs_resolve(const struct typedefs *typedefs, const char *name)
{
    const struct typedef_entry *entry = find(typedefs, name);

    if (entry)
        return entry->element;
    /* bf16 is flyrec's name, not the language's: a program's own may be anything. */
    enum scalar_type scalar = element_named(name, strlen(name)).scalar;

    return scalar == SCALAR_UNKNOWN || scalar_is_extension(scalar) ? "" : name;
}
