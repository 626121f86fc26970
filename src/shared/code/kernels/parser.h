// SPDX-License-Identifier: MIT
/*
 * Parses preprocessed OpenCL C by recursive descent. It builds no tree: it notes in a `struct
 * flow_graph` what is done with each pointer. It need not reject what a compiler would. At syntax
 * that it does not know it fails, and all pointers of that function count as escaped.
 */
#pragma once

#include "shared/code/kernels/flow.h"

/* What a name has been declared as. */
struct name_binding {
    struct token_text *name;
    const struct c_type *type;
    bool is_typedef, is_constant;
    uint64_t number;                  /* of an enumeration's constant */
    struct flow_node *node;           /* of a function's own pointer or image */
    struct number_variable *variable; /* of any other variable */
    unsigned origins; /* of a variable's first value: a set of `enum value_origin` */
    const struct name_binding *hidden, *earlier;
    struct c_type *hidden_tag;
    bool is_tag;
};

struct c_parameter {
    struct token_text *name; /* may be NULL */
    const struct c_type *type;
    struct flow_node *node; /* of a pointer or an image, in a definition */
    bool is_local;
    struct c_parameter *next;
};

struct c_kernel {
    struct token_text *name;
    const struct c_parameter *parameters;
    struct c_kernel *next;
};

struct c_parser {
    struct source_scan *scan;
    struct flow_graph flow;
    struct lexemes tokens;
    size_t at;
    bool has_failed;                     /* from then on there seem to be no more tokens */
    unsigned depth;                      /* of recursion */
    unsigned unevaluated;                /* the number of enclosing `sizeof` operators */
    struct callee *function;             /* whose body is being parsed */
    const struct name_binding *bindings; /* the latest; set it back with parser_end_scope() */
    struct c_kernel *kernels;
};

/* The next token but `ahead`, or NULL. */
static inline struct token_text *parser_peek(const struct c_parser *parser, size_t ahead)
{
    return parser->has_failed ? NULL : lexemes_at(parser->tokens, parser->at + ahead);
}

static ALWAYS_INLINE bool parser_sees(const struct c_parser *parser, const char *text)
{
    return spelled(parser_peek(parser, 0), text);
}

static ALWAYS_INLINE bool parser_accept(struct c_parser *parser, const char *text)
{
    bool found = parser_sees(parser, text);

    parser->at += found;
    return found;
}

static ALWAYS_INLINE void parser_expect(struct c_parser *parser, const char *text)
{
    if (!parser_accept(parser, text))
        parser->has_failed = true;
}

/* Takes the next token if it is a name; else returns NULL. */
static inline struct token_text *parser_accept_name(struct c_parser *parser)
{
    struct token_text *next = parser_peek(parser, 0);

    if (!next || next->kind != TOKEN_NAME)
        return NULL;
    parser->at++;
    return next;
}

/* Counts a level of recursion, which the caller ends with `depth--`. False once it has failed. */
static inline bool parser_descend(struct c_parser *parser)
{
    scan_spend(parser->scan, 1);
    parser->has_failed |= scan_is_too_deep(parser->scan, ++parser->depth);
    return !parser->has_failed;
}

/* Enters a guard whose condition is the tokens from `start` up to `end`. */
static inline void parser_guard(struct c_parser *parser, size_t start, size_t end)
{
    guards_enter(parser->scan, &parser->flow.guards,
                 doubts_of_condition(parser->tokens, start, end));
}

/* declarations.c */

struct c_specifiers {
    const struct c_type *type;
    struct c_attributes attributes;
    bool is_typedef, is_kernel, is_static, is_local;
};

struct c_declarator {
    struct token_text *name; /* NULL if there is none */
    const struct c_type *type;
    struct c_attributes attributes;
    bool is_function;
    struct c_parameter *parameters;
};

/* Whether the next token but `ahead` starts a type or a declaration. */
bool parser_sees_type(struct c_parser *parser, size_t ahead);

/* Skips from an opening bracket of any kind to just after the one that closes it. */
void parser_skip_brackets(struct c_parser *parser);

void parse_attributes(struct c_parser *parser, struct c_attributes *attributes);
struct c_specifiers parse_specifiers(struct c_parser *parser);
struct c_declarator parse_declarator(struct c_parser *parser,
                                     const struct c_specifiers *specifiers);
const struct c_type *parse_type_name(struct c_parser *parser);

/* Declares `binding.name`, until the scope ends. A scope starts with a copy of `bindings`. */
void parser_bind(struct c_parser *parser, struct name_binding binding);
void parser_end_scope(struct c_parser *parser, const struct name_binding *start);

/* expressions.c */

/* A followed pointer has a `node` and a `type`. Any other value may have a `number`. */
struct c_value {
    struct flow_node *node;
    const struct c_type *type;
    struct number *number;
};

struct c_value parse_expression(struct c_parser *parser);
struct c_value parse_initialiser(struct c_parser *parser);

/* Gives a value to the pointer variable `node`. */
void parser_point(struct c_parser *parser, struct flow_node *node, struct c_value value);

/* Returns false if the expression's value is not known, or is negative or very large. */
bool parse_constant(struct c_parser *parser, uint64_t *number);

/* built_ins.c */

#define CALL_KEPT_ARGUMENTS 3

struct c_call {
    struct token_text *name;
    struct c_value arguments[CALL_KEPT_ARGUMENTS];
};

/* Notes the use of a pointer. Returns false if the language has no such function. */
bool built_in_pass(struct c_parser *parser, const struct token_text *name, unsigned index,
                   struct c_value argument);

/* Notes what the call stores, and returns its value. */
struct number *built_in_result(struct c_parser *parser, const struct c_call *call);

/* statements.c */

/*
 * Parses a whole program, and returns its kernels with the uses of their parameters. `is_whole` is
 * set to false if a declaration had to be skipped, which may have been a kernel.
 */
const struct c_kernel *parse_program(struct source_scan *scan, struct lexemes tokens,
                                     bool *is_whole);
