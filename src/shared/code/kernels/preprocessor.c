// SPDX-License-Identifier: MIT
#include "shared/code/kernels/preprocessor.h"

#include "shared/code/kernels/substitution.h"

#include <stdlib.h>

/* The file that a name stands for in one including file. */
struct resolved_include {
    const struct source_file *from, *file;
    uint64_t name; /* a hash */
};

struct scanned_file {
    struct lexemes tokens; /* empty until the file is first included */
    bool is_closed;        /* by #pragma once, in this pass */
};

struct open_file {
    size_t index;
    struct lexemes rest;
    unsigned depth;
    struct open_file *includer;
};

static void note_include(void *context, const struct source_file *from,
                         const struct include *include, const char *name, struct source_file *file,
                         bool is_new)
{
    struct preprocessor *preprocessor = context;

    (void)include, (void)is_new;
    if (preprocessor->include_count == preprocessor->include_capacity) {
        size_t capacity = max_u64(16, 2 * preprocessor->include_capacity);
        struct resolved_include *grown = realloc(preprocessor->includes, capacity * sizeof *grown);

        if (!grown)
            return;
        preprocessor->includes = grown;
        preprocessor->include_capacity = capacity;
    }
    preprocessor->includes[preprocessor->include_count++] = (struct resolved_include){
        .from = from, .file = file, .name = hash_bytes(HASH_START, name, strlen(name))};
}

static void open_file(struct preprocessor *preprocessor, size_t index, const char *text)
{
    struct source_scan *scan = preprocessor->scan;
    struct scanned_file *scanned = &preprocessor->scanned[index];
    struct open_file *file = SCAN_NEW(scan, struct open_file), *includer = preprocessor->file;

    if (!scanned->tokens.count) {
        scan_spend(scan, strlen(text) / 16);
        scanned->tokens = scan_tokenise(scan, lexer_over(text, strlen(text)));
    }
    *file = (struct open_file){.index = index,
                               .rest = scanned->is_closed ? (struct lexemes){0} : scanned->tokens,
                               .depth = includer ? includer->depth + 1 : 0,
                               .includer = includer};
    if (file->depth > INCLUDE_MAX_DEPTH)
        scan_abandon(scan);
    preprocessor->file = file;
}

/* A hash of the name in "a.h" or <a.h>. */
static uint64_t included_name(struct lexemes words)
{
    const struct token_text *first = lexemes_at(words, 0);
    uint64_t hash = HASH_START;

    if (first && *first->text == '"' && first->length > 1)
        return hash_bytes(hash, first->text + 1, first->length - 2);
    for (size_t i = 1; spelled(first, "<") && i + 1 < words.count; i++)
        hash = hash_bytes(hash, words.list[i].spelling->text, words.list[i].spelling->length);
    return hash;
}

static void include(struct preprocessor *preprocessor, struct lexemes words)
{
    const struct source_files *files = preprocessor->files;
    uint64_t name = included_name(words);

    for (size_t i = 0; i < preprocessor->include_count; i++) {
        const struct resolved_include *each = &preprocessor->includes[i];

        scan_spend(preprocessor->scan, 1);
        if (each->name == name && each->file &&
            each->from == &files->list[preprocessor->file->index]) {
            open_file(preprocessor, (size_t)(each->file - files->list), each->file->text);
            return;
        }
    }
    scan_abandon(preprocessor->scan);
}

static void define(struct source_scan *scan, struct lexemes words)
{
    struct macro_definition *macro = SCAN_NEW(scan, struct macro_definition);
    size_t end = 1;

    macro->takes_arguments = spelled(lexemes_at(words, 1), "(") && !words.list[1].follows_space;
    if (macro->takes_arguments) {
        macro->parameters = lexemes_after(words, 2);
        while (end < words.count && !spelled(words.list[end].spelling, ")"))
            end++;
        macro->parameters.count = end++ - 2;
    }
    macro->body = lexemes_after(words, end);
    if (words.count)
        words.list->spelling->now.macro = macro;
}

static void define_options(struct preprocessor *preprocessor)
{
    struct source_scan *scan = preprocessor->scan;

    for (size_t i = 0; i < preprocessor->options.count; i++) {
        const struct macro *option = &preprocessor->options.list[i];
        struct macro_definition *macro = SCAN_NEW(scan, struct macro_definition);

        macro->takes_arguments = option->takes_arguments;
        if (option->takes_arguments)
            macro->parameters = scan_tokenise(scan, option->parameters);
        macro->body = scan_tokenise(scan, option->body);
        if (option->name.length)
            scan_spell(scan, option->name.text, option->name.length)->now.macro = macro;
    }
}

static bool at_directive(struct lexemes rest)
{
    return rest.count && rest.list->starts_line && spelled(rest.list->spelling, "#");
}

/* Takes a line, and returns it without its first token. */
static struct lexemes take_line(struct source_scan *scan, struct lexemes *rest)
{
    struct lexemes line = *rest;

    for (line.count = 1; line.count < rest->count && !rest->list[line.count].starts_line;)
        line.count++;
    scan_spend(scan, 1 + line.count / 8);
    *rest = lexemes_after(*rest, line.count);
    return lexemes_after(line, 1);
}

static bool opens_conditional(const struct token_text *directive)
{
    return spelled(directive, "if") || spelled(directive, "ifdef") || spelled(directive, "ifndef");
}

static bool continues_conditional(const struct token_text *directive)
{
    return spelled(directive, "else") || (directive && strncmp(directive->text, "elif", 4) == 0);
}

/* Skips a branch, and returns the #elif, #else or #endif that ends it; nothing at the file's end.
 */
static struct lexemes skip_branch(struct source_scan *scan, struct lexemes *rest)
{
    for (size_t depth = 0; rest->count;) {
        bool is_directive = at_directive(*rest);
        struct lexemes line = take_line(scan, rest);
        const struct token_text *name = is_directive ? lexemes_at(line, 0) : NULL;

        if (depth == 0 && (continues_conditional(name) || spelled(name, "endif")))
            return line;
        depth += opens_conditional(name);
        depth -= spelled(name, "endif");
    }
    return (struct lexemes){0};
}

static void skip_conditional(struct source_scan *scan, struct lexemes *rest)
{
    while (continues_conditional(lexemes_at(skip_branch(scan, rest), 0)))
        continue;
}

/* Whether the rest of a conditional only enables extensions or complains, as many do. */
static bool has_no_effect(struct source_scan *scan, struct lexemes rest)
{
    for (size_t depth = 1; depth;) {
        if (!at_directive(rest))
            return false;

        struct lexemes line = take_line(scan, &rest);
        const struct token_text *name = lexemes_at(line, 0);

        if (!opens_conditional(name) && !spelled_among(name, " elif else endif error warning ") &&
            !(spelled(name, "pragma") && spelled_among(lexemes_at(line, 1), " OPENCL unroll ")))
            return false;
        depth += opens_conditional(name);
        depth -= spelled(name, "endif");
    }
    return true;
}

static enum truth is_defined(const struct token_text *name)
{
    if (!name || name->now.macro || name->now.was_undefined)
        return name && name->now.macro ? YES : NO;
    return macros_defined(&(struct macros){0},
                          (struct token){.text = name->text, .length = name->length});
}

/* An include guard counts as undefined, even with a reserved name. */
static bool is_guard(const struct token_text *name, struct lexemes rest)
{
    return name && !name->now.macro && at_directive(rest) &&
           spelled(lexemes_at(rest, 1), "define") && lexemes_at(rest, 2) == name &&
           rest.count > 3 && rest.list[3].starts_line;
}

/* The text of an #if's expression, in which only the compiler's own macros are left. */
static char *condition_text(struct source_scan *scan, struct lexemes condition)
{
    struct lexemes words = substitute_condition(scan, condition);
    size_t size = 1;

    for (size_t i = 0; i < words.count; i++)
        size += words.list[i].spelling->length + 1;

    char *text = scan_allocate(scan, &scan->pass, size), *end = text;

    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.list[i].spelling->text;

        if (spelled(words.list[i].spelling, "defined")) {
            size_t parentheses = spelled(lexemes_at(words, i + 1), "(");
            const struct token_text *name = lexemes_at(words, i + 1 + parentheses);
            enum truth defined = is_defined(name);

            end = stpcpy(end, defined == MAYBE ? "defined " : "");
            word = defined == MAYBE ? name->text : defined == YES ? "1" : "0";
            i += 1 + 2 * parentheses;
        }
        end = stpcpy(stpcpy(end, word), " ");
    }
    return text;
}

static bool assume(struct preprocessor *preprocessor, uint64_t condition)
{
    for (size_t i = 0; i < preprocessor->assumption_count; i++)
        if (preprocessor->assumptions[i].condition == condition)
            return preprocessor->assumptions[i].holds;
    if (preprocessor->assumption_count == MAX_ASSUMPTIONS)
        scan_abandon(preprocessor->scan);
    preprocessor->assumptions[preprocessor->assumption_count++] =
        (struct assumption){.condition = condition, .holds = false};
    return false;
}

bool preprocessor_assume_next(struct preprocessor *preprocessor)
{
    for (; preprocessor->assumption_count; preprocessor->assumption_count--) {
        struct assumption *last = &preprocessor->assumptions[preprocessor->assumption_count - 1];

        if (!last->holds)
            return last->holds = true;
    }
    return false;
}

/* Whether the branch that `line` starts is compiled. MAYBE if that does not matter. */
static enum truth is_taken(struct preprocessor *preprocessor, struct lexemes line)
{
    struct source_scan *scan = preprocessor->scan;
    struct lexemes rest = preprocessor->file->rest, condition = lexemes_after(line, 1);
    const struct token_text *name = lexemes_at(line, 0);
    bool negates = spelled(name, "ifndef") || spelled(name, "elifndef");

    if (spelled(name, "else") || (negates && is_guard(lexemes_at(line, 1), rest)))
        return YES;

    struct lexeme test[2] = {{0}, {.spelling = lexemes_at(line, 1)}};

    if (!spelled(name, "if") && !spelled(name, "elif") && condition.count) {
        test[0].spelling = scan_spell(scan, "defined", strlen("defined"));
        condition = (struct lexemes){.list = test, .count = COUNT_OF(test)};
    }

    const char *text = condition_text(scan, condition);
    enum truth holds = macros_evaluate(&(struct macros){0}, lexer_over(text, strlen(text)));

    if (holds == MAYBE && !has_no_effect(scan, rest))
        holds = assume(preprocessor, hash_string(HASH_START, text)) ? YES : NO;
    return negates ? YES - holds : holds;
}

static void enter_conditional(struct preprocessor *preprocessor, struct lexemes line)
{
    struct lexemes *rest = &preprocessor->file->rest;
    enum truth taken;

    while ((taken = is_taken(preprocessor, line)) == NO) {
        line = skip_branch(preprocessor->scan, rest);
        if (!continues_conditional(lexemes_at(line, 0)))
            return;
    }
    if (taken == MAYBE)
        skip_conditional(preprocessor->scan, rest);
}

static void obey(struct preprocessor *preprocessor, struct lexemes line)
{
    struct source_scan *scan = preprocessor->scan;
    struct token_text *name = lexemes_at(line, 0), *operand = lexemes_at(line, 1);

    if (opens_conditional(name)) {
        enter_conditional(preprocessor, line);
    } else if (continues_conditional(name)) {
        skip_conditional(scan, &preprocessor->file->rest);
    } else if (spelled(name, "define")) {
        define(scan, lexemes_after(line, 1));
    } else if (spelled(name, "undef") && operand) {
        operand->now.macro = NULL;
        operand->now.was_undefined = true;
    } else if (spelled(name, "include")) {
        include(preprocessor, lexemes_after(line, 1));
    } else if (spelled(name, "error")) {
        preprocessor->met_error = true;
    } else if (spelled(name, "pragma") && !spelled(operand, "pop_macro")) {
        preprocessor->scanned[preprocessor->file->index].is_closed |= spelled(operand, "once");
        scan->changes_packing |= spelled(operand, "pack");
    } else if (name && name->kind == TOKEN_NAME && !spelled_among(name, " endif line warning ")) {
        scan_abandon(scan);
    }
}

static struct lexeme next_compiled(void *context)
{
    struct preprocessor *preprocessor = context;

    for (struct open_file *file; (file = preprocessor->file) && !preprocessor->met_error;) {
        if (!file->rest.count) {
            preprocessor->file = file->includer;
        } else if (at_directive(file->rest)) {
            obey(preprocessor, take_line(preprocessor->scan, &file->rest));
        } else {
            struct lexeme lexeme = *file->rest.list;

            file->rest = lexemes_after(file->rest, 1);
            return lexeme;
        }
    }
    return (struct lexeme){0};
}

static void remove_pragma_operators(struct source_scan *scan, struct lexemes *all)
{
    size_t kept = 0;

    for (size_t i = 0; i < all->count; i++) {
        if (spelled(all->list[i].spelling, "_Pragma") && spelled(lexemes_at(*all, i + 3), ")")) {
            scan_spend(scan, all->list[i + 2].spelling->length / 8);
            scan->changes_packing |= strstr(all->list[i + 2].spelling->text, "pack") != NULL;
            i += 3;
        } else {
            all->list[kept++] = all->list[i];
        }
    }
    all->count = kept;
}

/* Whether an option removes a macro, or selects C++, which has references. */
static bool has_foreign_option(const char *options)
{
    for (const char *at = options; *(at += strspn(at, OPTION_SPACES)); at = option_end(at))
        if (strncmp(at, "-U", 2) == 0 || strncmp(at, "-x", 2) == 0 || *at == '@' ||
            strncasecmp(at, "-cl-std=clc++", strlen("-cl-std=clc++")) == 0)
            return true;
    return false;
}

static void read_inputs(struct preprocessor *preprocessor)
{
    const struct compilation *compilation = preprocessor->compilation;
    const char *options = compilation->options ? compilation->options : "";
    struct source_scan *scan = preprocessor->scan;

    macros_add_options(&preprocessor->options, options);
    if (preprocessor->options.incomplete || has_foreign_option(options))
        scan_abandon(scan);
    if (strstr(compilation->source, "include"))
        preprocessor->files = source_files_read(compilation, 0, note_include, preprocessor);
    preprocessor->scanned = scan_allocate(scan, &scan->lasting,
                                          (preprocessor->files ? preprocessor->files->count : 1) *
                                              sizeof(struct scanned_file));
}

bool preprocess(struct preprocessor *preprocessor, struct lexemes *out)
{
    if (!preprocessor->scanned)
        read_inputs(preprocessor);
    for (size_t i = 0; i < (preprocessor->files ? preprocessor->files->count : 1); i++)
        preprocessor->scanned[i].is_closed = false;
    preprocessor->file = NULL;
    preprocessor->met_error = false;
    define_options(preprocessor);
    open_file(preprocessor, 0, preprocessor->compilation->source);
    *out = substitute_input(preprocessor->scan, next_compiled, preprocessor);
    remove_pragma_operators(preprocessor->scan, out);
    return !preprocessor->met_error;
}

void preprocessor_free(struct preprocessor *preprocessor)
{
    free(preprocessor->options.list);
    free(preprocessor->includes);
    source_files_free(preprocessor->files);
}
