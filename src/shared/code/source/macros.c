// SPDX-License-Identifier: MIT
#include "shared/code/source/macros.h"

#include <stdlib.h>

#define MAX_DEPTH 28   /* of operands and operators within each other */
#define MAX_STEPS 4096 /* macros that double each other could otherwise take for ever */

struct macro macro_read(struct lexer definition)
{
    struct macro macro = {.name = lexer_next(&definition), .defined = YES};

    macro.takes_arguments = definition.at < definition.end && *definition.at == '(';
    if (macro.takes_arguments) {
        definition.at++;
        macro.parameters = (struct lexer){.at = definition.at, .end = definition.at};
        for (struct token token;
             (token = lexer_next(&definition)).kind != TOKEN_END && !token_is(token, ")");)
            macro.parameters.end = definition.at;
    }
    macro.body = definition;
    return macro;
}

void macros_add(struct macros *macros, struct macro macro)
{
    if (macros->count == macros->capacity) {
        size_t capacity = max_u64(64, 2 * macros->capacity);
        struct macro *list = realloc(macros->list, capacity * sizeof *list);

        if (!list) {
            macros->incomplete = true;
            return;
        }
        macros->list = list;
        macros->capacity = capacity;
    }
    macros->list[macros->count++] = macro;
}

const char *option_end(const char *at)
{
    for (bool quoted = false; *at && (quoted || !strchr(OPTION_SPACES, *at)); at++)
        quoted ^= *at == '"';
    return at;
}

void macros_add_options(struct macros *macros, const char *options)
{
    static const char spaces[] = OPTION_SPACES;

    for (const char *at = options + strspn(options, spaces); *at; at += strspn(at, spaces)) {
        bool defines = strncmp(at, "-D", 2) == 0;
        const char *start = defines ? at + 2 + strspn(at + 2, spaces) : at;

        macros->incomplete |= strncmp(at, "-include", 8) == 0;
        at = option_end(start);
        if (!defines)
            continue;

        struct macro macro = macro_read(lexer_over(start, (size_t)(at - start)));
        const char *equals = macro.body.at;
        size_t quotes = at - equals > 2 && equals[1] == '"';

        macro.body = equals < at ? (struct lexer){.at = equals + 1 + quotes, .end = at - quotes}
                                 : lexer_over("1", 1);
        macros_add(macros, macro);
    }
}

const struct macro *macros_find(const struct macros *macros, struct token name)
{
    for (size_t i = macros->count; i-- > 0;)
        if (tokens_equal(macros->list[i].name, name))
            return &macros->list[i];
    return NULL;
}

enum truth macros_defined(const struct macros *macros, struct token name)
{
    static const char *const compilers_own[] = {
        "_",        "cl_",      "cles_",    "CL_",   "CLK_",  "POCL_",  "FP_",
        "M_",       "FLT_",     "DBL_",     "HALF_", "CHAR_", "SCHAR_", "UCHAR_",
        "SHRT_",    "USHRT_",   "INT_",     "UINT_", "LONG_", "ULONG_", "ATOMIC_",
        "MAXFLOAT", "HUGE_VAL", "INFINITY", "NAN",   "NULL",  "true",   "false"};
    const struct macro *macro = macros_find(macros, name);

    if (macro)
        return macro->defined;
    for (size_t i = 0; i < COUNT_OF(compilers_own); i++)
        if (name.length >= strlen(compilers_own[i]) &&
            memcmp(name.text, compilers_own[i], strlen(compilers_own[i])) == 0)
            return MAYBE;
    return macros->incomplete ? MAYBE : NO;
}

struct if_value {
    bool known;
    int64_t number;
};

static const struct if_value unknown = {false, 0};

struct if_parser {
    const struct macros *macros;
    struct lexer lexer;
    struct token token;
    unsigned depth;
    unsigned *steps;
    bool lost; /* the expression has syntax that is not supported */
};

static struct token take(struct if_parser *parser)
{
    struct token token = parser->token;

    parser->token = lexer_next(&parser->lexer);
    return token;
}

static bool accept(struct if_parser *parser, const char *text)
{
    bool found = token_is(parser->token, text);

    if (found)
        take(parser);
    return found;
}

static struct if_value parse_binary(struct if_parser *parser, int weakest);
static struct if_value parse_unary(struct if_parser *parser);

static struct if_value parse_defined(struct if_parser *parser)
{
    bool parenthesised = accept(parser, "(");
    enum truth defined = macros_defined(parser->macros, take(parser));

    parser->lost |= parenthesised && !accept(parser, ")");
    return (struct if_value){defined != MAYBE, defined == YES};
}

static struct if_value parse_number(struct token token)
{
    char digits[32] = "";

    memcpy(digits, token.text, min_u64(token.length, sizeof digits - 1));
    return (struct if_value){true, (int64_t)strtoull(digits, NULL, 0)};
}

/* Evaluates only a body that is one operand; any other would bind to the macro's neighbours. */
static struct if_value parse_macro(struct if_parser *parser, struct token name)
{
    const struct macro *macro = macros_find(parser->macros, name);
    enum truth defined = macros_defined(parser->macros, name);

    if (defined != YES || macro->takes_arguments)
        return (struct if_value){defined == NO, 0};

    struct if_parser body = *parser;

    body.lexer = macro->body;
    take(&body);

    struct if_value value = parse_unary(&body);

    parser->lost |= body.lost || body.token.kind != TOKEN_END;
    return value;
}

static struct if_value parse_operand(struct if_parser *parser, struct token token)
{
    struct if_value value = unknown;

    if (token.kind == TOKEN_NUMBER)
        return parse_number(token);
    if (token.kind == TOKEN_NAME)
        return token_is(token, "defined") ? parse_defined(parser) : parse_macro(parser, token);
    if (token_is(token, "(")) {
        value = parse_binary(parser, 0);
        parser->lost |= !accept(parser, ")");
    } else if (token_is(token, "!") || token_is(token, "-")) {
        value = parse_unary(parser);
        value.number = *token.text == '!' ? !value.number : (int64_t)(0 - (uint64_t)value.number);
    } else {
        parser->lost = true;
    }
    return value;
}

static struct if_value parse_unary(struct if_parser *parser)
{
    struct if_value value = unknown;

    parser->lost |= parser->depth >= MAX_DEPTH || ++*parser->steps > MAX_STEPS;
    if (!parser->lost) {
        parser->depth++;
        value = parse_operand(parser, take(parser));
        parser->depth--;
    }
    return value;
}

enum binary {
    OR,
    AND,
    BIT_OR,
    BIT_AND,
    EQUAL,
    UNEQUAL,
    LESS,
    MORE,
    AT_MOST,
    AT_LEAST,
    PLUS,
    MINUS,
    TIMES,
    OVER,
    MODULO,
    BINARIES
};

static const struct {
    char text[3];
    int strength;
} binaries[BINARIES] = {
    [OR] = {"||", 0},      [AND] = {"&&", 1},      [BIT_OR] = {"|", 2}, [BIT_AND] = {"&", 3},
    [EQUAL] = {"==", 4},   [UNEQUAL] = {"!=", 4},  [LESS] = {"<", 5},   [MORE] = {">", 5},
    [AT_MOST] = {"<=", 5}, [AT_LEAST] = {">=", 5}, [PLUS] = {"+", 6},   [MINUS] = {"-", 6},
    [TIMES] = {"*", 7},    [OVER] = {"/", 7},      [MODULO] = {"%", 7},
};

static struct if_value apply(enum binary binary, struct if_value left, struct if_value right)
{
    int64_t a = left.number, b = right.number;
    int64_t divisor = b > 0 ? b : 1;
    const int64_t results[BINARIES] = {
        [OR] = a || b,
        [AND] = a && b,
        [BIT_OR] = a | b,
        [BIT_AND] = a & b,
        [EQUAL] = a == b,
        [UNEQUAL] = a != b,
        [LESS] = (a < b),
        [MORE] = (a > b),
        [AT_MOST] = a <= b,
        [AT_LEAST] = a >= b,
        [PLUS] = (int64_t)((uint64_t)a + (uint64_t)b),
        [MINUS] = (int64_t)((uint64_t)a - (uint64_t)b),
        [TIMES] = (int64_t)((uint64_t)a * (uint64_t)b),
        [OVER] = a / divisor,
        [MODULO] = a % divisor,
    };

    /* One side can settle these whatever the other is. */
    if (binary == OR && ((left.known && a) || (right.known && b)))
        return (struct if_value){true, 1};
    if (binary == AND && ((left.known && !a) || (right.known && !b)))
        return (struct if_value){true, 0};
    /* With a negative operand, the result depends on whether the other is unsigned: not tracked. */
    bool defined = binary < LESS || (a >= 0 && b >= (binary >= OVER));

    return (struct if_value){left.known && right.known && defined, results[binary]};
}

static struct if_value parse_binary(struct if_parser *parser, int weakest)
{
    struct if_value value = parse_unary(parser);

    for (;;) {
        enum binary binary = 0;

        while (binary < BINARIES && !token_is(parser->token, binaries[binary].text))
            binary++;
        if (parser->lost || binary == BINARIES || binaries[binary].strength < weakest)
            return value;
        take(parser);
        parser->depth++;
        value = apply(binary, value, parse_binary(parser, binaries[binary].strength + 1));
        parser->depth--;
    }
}

enum truth macros_evaluate(const struct macros *macros, struct lexer expression)
{
    unsigned steps = 0;
    struct if_parser parser = {.macros = macros, .lexer = expression, .steps = &steps};

    take(&parser);

    struct if_value value = parse_binary(&parser, 0);

    if (!value.known || parser.lost || parser.token.kind != TOKEN_END)
        return MAYBE;
    return value.number ? YES : NO;
}
