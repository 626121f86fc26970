// SPDX-License-Identifier: MIT
/* The parser's part for expressions. A pointer escapes at any operator that is not followed. */
#include "shared/base/affix.h"
#include "shared/code/kernels/parser.h"

#include <stdlib.h>

#define MAX_CONSTANT INT32_MAX

enum operand_kind {
    OPERAND_VALUE,
    OPERAND_VARIABLE, /* the pointer variable `node` itself */
    OPERAND_MEMORY,   /* an object that `node` points to, which has not been read or written yet */
};

/* Without a node, it is an OPERAND_VALUE and its type is not set. */
struct c_operand {
    struct flow_node *node;
    const struct c_type *type;
    enum operand_kind kind;
    bool is_constant;
    uint32_t number;
};

static const struct c_operand plain;

static struct c_operand parse_list(struct c_parser *parser);
static struct c_operand parse_assignment(struct c_parser *parser);
static struct c_operand parse_unary(struct c_parser *parser);

static struct c_operand constant(bool is_known, uint64_t number)
{
    return (struct c_operand){.is_constant = is_known && number <= MAX_CONSTANT,
                              .number = (uint32_t)number};
}

static struct c_operand escaped(struct c_operand operand)
{
    flow_escape(operand.node);
    return plain;
}

/* The operand as a value: memory is read, except an array, which becomes a pointer. */
static struct c_operand load(struct c_parser *parser, struct c_operand operand)
{
    if (operand.kind != OPERAND_MEMORY) {
        operand.kind = OPERAND_VALUE;
        return operand;
    }
    if (operand.type->kind == C_ARRAY)
        return (struct c_operand){.node = operand.node,
                                  .type = type_pointer_to(parser->scan, operand.type->target)};
    flow_touch(&parser->flow, operand.node,
               operand.type->kind == C_UNKNOWN ? USE_ESCAPED : USE_READ, operand.type);
    return plain;
}

static struct c_operand dereference(struct c_parser *parser, struct c_operand operand)
{
    operand = load(parser, operand);
    if (!operand.node || operand.type->kind != C_POINTER)
        return escaped(operand);
    return (struct c_operand){
        .node = operand.node, .type = operand.type->target, .kind = OPERAND_MEMORY};
}

/* Notes a change such as `++` or `+=`, and returns its value. */
static struct c_operand update(struct c_parser *parser, struct c_operand operand)
{
    if (operand.kind == OPERAND_MEMORY)
        flow_touch(&parser->flow, operand.node, USE_READ | USE_WRITE, operand.type);
    return operand.node ? load(parser, operand) : plain;
}

static struct c_operand select_member(struct c_parser *parser, struct c_operand operand)
{
    const struct token_text *name = parser_accept_name(parser);

    parser->has_failed |= !name;
    if (operand.kind != OPERAND_MEMORY)
        return escaped(operand);
    if (operand.type->kind == C_ELEMENT)
        return operand;

    const struct c_type *type = type_of_member(parser->scan, operand.type, name);

    if (!type)
        return escaped(operand);
    flow_use(operand.node, 0, operand.type);
    return (struct c_operand){
        .node = flow_member_of(&parser->flow, operand.node), .type = type, .kind = OPERAND_MEMORY};
}

/* What OpenCL C's own functions do with an argument. The first row that fits counts. */
static const struct built_in_use {
    const char *prefix;
    unsigned argument, uses;
} built_in_uses[] = {
    {.prefix = "vload", .argument = 1, .uses = USE_READ},
    {.prefix = "vstore", .argument = 2, .uses = USE_WRITE},
    {.prefix = "atomic_load", .argument = 0, .uses = USE_READ},
    {.prefix = "atomic_init", .argument = 0, .uses = USE_ATOMIC},
    {.prefix = "atomic_store", .argument = 0, .uses = USE_ATOMIC},
    {.prefix = "atomic_exchange", .argument = 0, .uses = USE_ATOMIC},
    {.prefix = "atomic_flag_clear", .argument = 0, .uses = USE_ATOMIC},
    {.prefix = "atomic_xchg", .argument = 0, .uses = USE_ATOMIC},
    {.prefix = "atom_xchg", .argument = 0, .uses = USE_ATOMIC},
    {.prefix = "atomic_", .argument = 0, .uses = USE_READ | USE_ATOMIC},
    {.prefix = "atom_", .argument = 0, .uses = USE_READ | USE_ATOMIC},
    {.prefix = "async_work_group_", .argument = 0, .uses = USE_WRITE},
    {.prefix = "async_work_group_", .argument = 1, .uses = USE_READ},
    {.prefix = "prefetch", .argument = 0, .uses = 0},
    {.prefix = "read_image", .argument = 0, .uses = USE_READ},
    {.prefix = "write_image", .argument = 0, .uses = USE_WRITE},
    {.prefix = "get_image_", .argument = 0, .uses = 0},
    {.prefix = "intel_sub_group_block_read", .argument = 0, .uses = USE_READ},
    {.prefix = "intel_sub_group_block_write", .argument = 0, .uses = USE_WRITE},
    {.prefix = "fract", .argument = 1, .uses = USE_WRITE},
    {.prefix = "frexp", .argument = 1, .uses = USE_WRITE},
    {.prefix = "lgamma_r", .argument = 1, .uses = USE_WRITE},
    {.prefix = "modf", .argument = 1, .uses = USE_WRITE},
    {.prefix = "sincos", .argument = 1, .uses = USE_WRITE},
    {.prefix = "remquo", .argument = 2, .uses = USE_WRITE},
};

/* Returns false if the language has no such function. */
static bool pass_to_built_in(struct c_parser *parser, const struct token_text *name, unsigned index,
                             struct c_operand argument)
{
    for (const struct built_in_use *row = built_in_uses;
         row < built_in_uses + COUNT_OF(built_in_uses); row++) {
        if (row->argument == index && starts_with(name->text, row->prefix)) {
            flow_touch(&parser->flow, argument.node, row->uses,
                       row->uses ? argument.type->target : NULL);
            return true;
        }
    }
    return false;
}

/* Parses from just after the opening parenthesis. */
static void parse_call(struct c_parser *parser, struct token_text *name)
{
    struct callee *callee = flow_callee(&parser->flow, name);
    struct callee_slot **cursor = &callee->slots;
    unsigned index = 0;

    if (parser_accept(parser, ")"))
        return;
    do {
        struct c_operand argument = load(parser, parse_assignment(parser));
        struct callee_slot *slot = flow_next_slot(&parser->flow, &cursor);

        if (argument.node && !callee->is_own && pass_to_built_in(parser, name, index, argument))
            slot->is_defined = true;
        flow_pass(&parser->flow, slot->node, argument.node);
        index++;
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
}

static struct c_operand parse_name(struct c_parser *parser, struct token_text *name)
{
    const struct name_binding *binding = name->now.binding;

    parser->has_failed |= spelled(name, "asm") || spelled(name, "__asm") ||
                          spelled(name, "__asm__") || spelled(name, "typeof") ||
                          spelled(name, "__typeof") || spelled(name, "__typeof__");
    if (parser_accept(parser, "(")) {
        parse_call(parser, name);
        return plain;
    }
    /* In "(name)&p[i]", a name that was never seen may be a type. */
    if (!binding)
        parser->has_failed |= parser_sees(parser, ")") && spelled(parser_peek(parser, 1), "&") &&
                              spelled(lexemes_at(parser->tokens, parser->at - 2), "(");
    if (!binding || !binding->node || parser->unevaluated)
        return binding ? constant(binding->is_constant, binding->number) : plain;
    return (struct c_operand){
        .node = binding->node, .type = binding->type, .kind = OPERAND_VARIABLE};
}

static bool is_literal(const struct token_text *word)
{
    return word && (word->kind == TOKEN_NUMBER || *word->text == '"' || *word->text == '\'' ||
                    (*word->text == '.' && word->length > 1));
}

static struct c_operand parse_primary(struct c_parser *parser)
{
    struct token_text *word = parser_peek(parser, 0);

    if (parser_accept(parser, "(")) {
        struct c_operand inner = parse_list(parser);

        parser_expect(parser, ")");
        return inner;
    }
    if (is_literal(word)) {
        char *end;
        uint64_t number = strtoull(word->text, &end, 0);

        scan_spend(parser->scan, word->length / 8);
        do
            parser->at++;
        while (is_literal(parser_peek(parser, 0)));
        return constant(word->kind == TOKEN_NUMBER && !end[strspn(end, "uUlL")], number);
    }
    if (!parser_sees_type(parser, 0) && parser_accept_name(parser))
        return parse_name(parser, word);
    parser->has_failed = true;
    return plain;
}

static struct c_operand parse_postfix(struct c_parser *parser, struct c_operand operand)
{
    for (;;) {
        if (parser_accept(parser, "[")) {
            flow_escape(parse_expression(parser));
            parser_expect(parser, "]");
            /* The subscript of a vector selects a lane of the same memory. */
            if (operand.kind != OPERAND_MEMORY || operand.type->kind != C_ELEMENT)
                operand = dereference(parser, operand);
        } else if (parser_accept(parser, ".")) {
            operand = select_member(parser, operand);
        } else if (parser_accept(parser, "->")) {
            operand = select_member(parser, dereference(parser, operand));
        } else if (parser_accept(parser, "++") || parser_accept(parser, "--")) {
            operand = update(parser, operand);
        } else {
            return operand;
        }
    }
}

/* Parses from just after the opening parenthesis. A vector literal is a cast of a list. */
static struct c_operand parse_cast(struct c_parser *parser)
{
    const struct c_type *type = parse_type_name(parser);

    parser_expect(parser, ")");
    if (parser_sees(parser, "{")) {
        parse_initialiser(parser);
        return parse_postfix(parser, plain);
    }

    struct c_operand operand = load(parser, parse_unary(parser));

    if (!operand.node)
        return constant(operand.is_constant && type->size >= sizeof(int32_t) &&
                            type->kind == C_ELEMENT && !scalar_is_real(type->element.scalar),
                        operand.number);
    if (type->kind == C_POINTER)
        return (struct c_operand){.node = operand.node, .type = type};
    return type->kind == C_VOID ? plain : escaped(operand);
}

/* The size of an operand that is a type, or 0. */
static uint32_t parse_unevaluated(struct c_parser *parser)
{
    uint32_t size = 0;

    if (parser_sees(parser, "(") && parser_sees_type(parser, 1)) {
        parser->at++;
        size = parse_type_name(parser)->size;
        parser_expect(parser, ")");
    } else {
        parser->unevaluated++;
        parse_unary(parser);
        parser->unevaluated--;
    }
    return size;
}

static struct c_operand parse_prefixed(struct c_parser *parser)
{
    if (parser_accept(parser, "*"))
        return dereference(parser, parse_unary(parser));
    if (parser_accept(parser, "++") || parser_accept(parser, "--"))
        return update(parser, parse_unary(parser));
    if (parser_accept(parser, "-") || parser_accept(parser, "+") || parser_accept(parser, "~"))
        return escaped(load(parser, parse_unary(parser)));
    if (parser_accept(parser, "!")) {
        load(parser, parse_unary(parser));
        return plain;
    }
    if (parser_accept(parser, "&")) {
        struct c_operand operand = parse_unary(parser);

        if (operand.kind != OPERAND_MEMORY)
            return escaped(operand);
        return (struct c_operand){.node = operand.node,
                                  .type = type_pointer_to(parser->scan, operand.type)};
    }
    if (parser_accept(parser, "sizeof")) {
        uint32_t size = parse_unevaluated(parser);

        return constant(size != 0, size);
    }
    if (parser_accept(parser, "vec_step")) {
        parse_unevaluated(parser);
        return plain;
    }
    if (parser_sees(parser, "(") && parser_sees_type(parser, 1)) {
        parser->at++;
        return parse_cast(parser);
    }
    return parse_postfix(parser, parse_primary(parser));
}

static struct c_operand parse_unary(struct c_parser *parser)
{
    struct c_operand operand = parser_descend(parser) ? parse_prefixed(parser) : plain;

    parser->depth--;
    return operand;
}

enum strength {
    BINDS_NOT,
    BINDS_OR,
    BINDS_AND,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_EQUALITY,
    BINDS_ORDER,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
};

static enum strength strength_of(const struct token_text *word)
{
    static const uint8_t single[128] = {
        ['|'] = BINDS_BIT_OR,  ['^'] = BINDS_BIT_XOR, ['&'] = BINDS_BIT_AND, ['<'] = BINDS_ORDER,
        ['>'] = BINDS_ORDER,   ['+'] = BINDS_SUM,     ['-'] = BINDS_SUM,     ['*'] = BINDS_PRODUCT,
        ['/'] = BINDS_PRODUCT, ['%'] = BINDS_PRODUCT};

    if (word && word->length == 1)
        return (unsigned char)*word->text < COUNT_OF(single) ? single[(int)*word->text] : BINDS_NOT;
    return spelled(word, "||")                          ? BINDS_OR
           : spelled(word, "&&")                        ? BINDS_AND
           : spelled(word, "==") || spelled(word, "!=") ? BINDS_EQUALITY
           : spelled(word, "<=") || spelled(word, ">=") ? BINDS_ORDER
           : spelled(word, "<<") || spelled(word, ">>") ? BINDS_SHIFT
                                                        : BINDS_NOT;
}

/* Only the operators that the size of an array is likely to have. */
static struct c_operand fold(const struct token_text *word, uint64_t a, uint64_t b)
{
    return spelled(word, "+")              ? constant(true, a + b)
           : spelled(word, "-")            ? constant(true, a - b)
           : spelled(word, "*")            ? constant(true, a * b)
           : spelled(word, "/") && b       ? constant(true, a / b)
           : spelled(word, "%") && b       ? constant(true, a % b)
           : spelled(word, "<<") && b < 32 ? constant(true, a << b)
           : spelled(word, ">>") && b < 32 ? constant(true, a >> b)
                                           : plain;
}

static struct c_operand combine(const struct token_text *word, struct c_operand left,
                                struct c_operand right)
{
    enum strength strength = strength_of(word);

    if (left.is_constant && right.is_constant)
        return fold(word, left.number, right.number);
    if (strength == BINDS_SUM && left.node && !right.node)
        return left;
    if (spelled(word, "+") && right.node && !left.node)
        return right;

    bool only_compares = strength <= BINDS_AND || strength == BINDS_EQUALITY ||
                         strength == BINDS_ORDER || (spelled(word, "-") && left.node);

    if (!only_compares) {
        flow_escape(left.node);
        flow_escape(right.node);
    }
    return plain;
}

static struct c_operand parse_binary(struct c_parser *parser, enum strength weakest)
{
    const struct guard *outer = parser->flow.guards.innermost;
    struct c_operand left = parse_unary(parser);

    for (const struct token_text *word; strength_of(word = parser_peek(parser, 0)) >= weakest;) {
        parser->at++;
        left = load(parser, left);
        if (strength_of(word) <= BINDS_AND)
            guards_enter(parser->scan, &parser->flow.guards, GUARD_OPTION);
        if (parser_descend(parser))
            left = combine(word, left, load(parser, parse_binary(parser, strength_of(word) + 1)));
        guards_leave(&parser->flow.guards, outer);
        parser->depth--;
    }
    return left;
}

/* Parses from just after the question mark. The condition begins at the token `start`. */
static struct c_operand parse_choice(struct c_parser *parser, size_t start)
{
    const struct guard *outer = parser->flow.guards.innermost;
    size_t end = parser->at - 1;

    parser_guard(parser, start, end);

    struct c_operand first = load(parser, parse_list(parser));

    guards_leave(&parser->flow.guards, outer);
    parser_expect(parser, ":");
    parser_guard(parser, start, end);

    struct c_operand second = load(parser, parse_assignment(parser));

    guards_leave(&parser->flow.guards, outer);
    if (!first.node || !second.node)
        return first.node ? first : second.node ? second : plain;

    struct c_operand either = {.node = flow_new_node(&parser->flow), .type = first.type};

    flow_link(&parser->flow, either.node, first.node);
    flow_link(&parser->flow, either.node, second.node);
    return either;
}

static struct c_operand assign(struct c_parser *parser, struct c_operand to, struct c_operand value)
{
    if (to.kind == OPERAND_VARIABLE) {
        flow_assign(&parser->flow, to.node, value.node);
        return load(parser, to);
    }
    flow_touch(&parser->flow, to.node, to.kind == OPERAND_MEMORY ? USE_WRITE : USE_ESCAPED,
               to.type);
    return escaped(value);
}

static struct c_operand parse_assignment(struct c_parser *parser)
{
    size_t start = parser->at;
    struct c_operand left = parse_binary(parser, BINDS_OR);
    const struct token_text *word = parser_peek(parser, 0);

    if (!word || !(spelled(word, "?") || word->text[word->length - 1] == '='))
        return left;
    parser->at++;
    if (!parser_descend(parser)) {
        left = plain;
    } else if (spelled(word, "?")) {
        load(parser, left);
        left = parse_choice(parser, start);
    } else if (spelled(word, "=")) {
        left = assign(parser, left, load(parser, parse_assignment(parser)));
    } else {
        escaped(load(parser, parse_assignment(parser)));
        left = update(parser, left);
    }
    parser->depth--;
    return left;
}

static struct c_operand parse_list(struct c_parser *parser)
{
    struct c_operand operand = parse_assignment(parser);

    while (parser_accept(parser, ",")) {
        load(parser, operand);
        operand = parse_assignment(parser);
    }
    return operand;
}

struct flow_node *parse_expression(struct c_parser *parser)
{
    return load(parser, parse_list(parser)).node;
}

static void skip_designators(struct c_parser *parser)
{
    if (!parser_sees(parser, ".") && !parser_sees(parser, "["))
        return;
    while (parser_peek(parser, 0) && !parser_accept(parser, "="))
        parser_skip_brackets(parser);
}

struct flow_node *parse_initialiser(struct c_parser *parser)
{
    if (!parser_accept(parser, "{"))
        return load(parser, parse_assignment(parser)).node;
    for (bool goes_on = parser_descend(parser); goes_on && !parser_sees(parser, "}");
         goes_on = parser_accept(parser, ",")) {
        skip_designators(parser);
        flow_escape(parse_initialiser(parser));
    }
    parser->depth--;
    parser_expect(parser, "}");
    return NULL;
}

bool parse_constant(struct c_parser *parser, uint64_t *number)
{
    struct c_operand operand = load(parser, parse_assignment(parser));

    *number = operand.number;
    return operand.is_constant;
}
