// SPDX-License-Identifier: MIT
/* The parser's part for expressions. */
#include "shared/code/kernels/operands.h"

#include <stdlib.h>

#define NUMBERS (&parser->flow.numbers)

static const struct c_operand plain;

static struct c_operand parse_list(struct c_parser *parser);
static struct c_operand parse_assignment(struct c_parser *parser);
static struct c_operand parse_unary(struct c_parser *parser);

/* Parses from just after the opening parenthesis. */
static struct number *parse_call(struct c_parser *parser, struct token_text *name)
{
    struct callee *callee = flow_callee(&parser->flow, name);
    struct callee_slot **cursor = &callee->slots;
    struct c_call *call = SCAN_NEW(parser->scan, struct c_call);
    unsigned index = 0;

    call->name = name;
    for (bool goes_on = !parser_sees(parser, ")"); goes_on;
         goes_on = parser_accept(parser, ","), index++) {
        struct c_value argument = operand_value(parser, parse_assignment(parser));
        struct callee_slot *slot = flow_next_slot(&parser->flow, &cursor);

        if (argument.node && !callee->is_own && built_in_pass(parser, name, index, argument))
            slot->is_defined = true;
        flow_pass(&parser->flow, slot->node, argument.node);
        if (callee->is_own || callee->is_overloaded) {
            number_link(NUMBERS, &slot->number, argument.number);
            number_link(NUMBERS, &slot->node->loaded, argument.number);
        }
        if (index < CALL_KEPT_ARGUMENTS)
            call->arguments[index] = argument;
    }
    parser_expect(parser, ")");
    return callee->is_own ? &callee->result : built_in_result(parser, call);
}

static struct c_operand parse_name(struct c_parser *parser, struct token_text *name)
{
    const struct name_binding *binding = name->now.binding;

    parser->has_failed |= spelled(name, "asm") || spelled(name, "__asm") ||
                          spelled(name, "__asm__") || spelled(name, "typeof") ||
                          spelled(name, "__typeof") || spelled(name, "__typeof__");
    if (parser_accept(parser, "("))
        return operand_numeric(parse_call(parser, name));
    /* In "(name)&p[i]", a name that was never seen may be a type. */
    if (!binding)
        parser->has_failed |= parser_sees(parser, ")") && spelled(parser_peek(parser, 1), "&") &&
                              spelled(lexemes_at(parser->tokens, parser->at - 2), "(");
    if (!binding)
        return operand_numeric(number_constant(NUMBERS, name));
    if (!binding->node || parser->unevaluated)
        return operand_constant(binding->is_constant, binding->number,
                                binding->variable ? binding->variable->now
                                                  : number_integer(NUMBERS));
    return operand_followed(parser, binding->node, binding->type, OPERAND_VARIABLE);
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
        return operand_constant(word->kind == TOKEN_NUMBER && !end[strspn(end, "uUlL")], number,
                                number_constant(NUMBERS, word));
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
            flow_escape(parse_expression(parser).node);
            parser_expect(parser, "]");
            /* The subscript of a vector selects a lane of the same memory. */
            if (operand.kind != OPERAND_MEMORY || operand.followed->type->kind != C_ELEMENT)
                operand = operand_dereference(parser, operand);
        } else if (parser_accept(parser, ".")) {
            operand = operand_member(parser, operand);
        } else if (parser_accept(parser, "->")) {
            operand = operand_member(parser, operand_dereference(parser, operand));
        } else if (parser_accept(parser, "++") || parser_accept(parser, "--")) {
            operand = operand_update(parser, operand, '+', number_integer(NUMBERS));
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
    if (parser_sees(parser, "{"))
        return parse_postfix(parser, operand_numeric(number_convert(
                                         NUMBERS, parse_initialiser(parser).number, type)));

    struct c_operand operand = operand_load(parser, parse_unary(parser));

    if (!operand_node(operand))
        return operand_constant(operand.is_constant && type->size >= sizeof(int32_t) &&
                                    type->kind == C_ELEMENT &&
                                    !scalar_is_real(type->element.scalar),
                                operand.constant, number_convert(NUMBERS, operand.number, type));
    if (type->kind == C_POINTER)
        return operand_followed(parser, operand_node(operand), type, OPERAND_POINTER);
    return type->kind == C_VOID ? plain : operand_escaped(operand);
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
        return operand_dereference(parser, parse_unary(parser));
    if (parser_accept(parser, "++") || parser_accept(parser, "--"))
        return operand_update(parser, parse_unary(parser), '+', number_integer(NUMBERS));
    if (parser_accept(parser, "-"))
        return operand_numeric(number_negate(
            NUMBERS, operand_escaped(operand_load(parser, parse_unary(parser))).number));
    if (parser_accept(parser, "+"))
        return operand_escaped(operand_load(parser, parse_unary(parser)));
    if (parser_accept(parser, "~")) {
        operand_escaped(operand_load(parser, parse_unary(parser)));
        return operand_numeric(number_integer(NUMBERS));
    }
    if (parser_accept(parser, "!")) {
        operand_load(parser, parse_unary(parser));
        return operand_numeric(number_integer(NUMBERS));
    }
    if (parser_accept(parser, "&")) {
        struct c_operand operand = parse_unary(parser);

        if (operand.kind != OPERAND_MEMORY)
            return operand_address(parser, operand_escaped(operand).number);
        return operand_followed(parser, operand_node(operand),
                                type_pointer_to(parser->scan, operand.followed->type),
                                OPERAND_POINTER);
    }
    if (parser_accept(parser, "sizeof")) {
        uint32_t size = parse_unevaluated(parser);

        return operand_constant(size != 0, size, number_integer(NUMBERS));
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

static struct c_operand parse_binary(struct c_parser *parser, enum strength weakest)
{
    const struct guard *outer = parser->flow.guards.innermost;
    struct c_operand left = parse_unary(parser);

    for (const struct token_text *word; strength_of(word = parser_peek(parser, 0)) >= weakest;) {
        parser->at++;
        left = operand_load(parser, left);
        if (strength_of(word) <= BINDS_AND)
            guards_enter(parser->scan, &parser->flow.guards, GUARD_OPTION);
        if (parser_descend(parser))
            left =
                operand_combine(parser, word, left,
                                operand_load(parser, parse_binary(parser, strength_of(word) + 1)));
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

    struct c_operand first = operand_load(parser, parse_list(parser));

    guards_leave(&parser->flow.guards, outer);
    parser_expect(parser, ":");
    parser_guard(parser, start, end);

    struct c_operand second = operand_load(parser, parse_assignment(parser));

    guards_leave(&parser->flow.guards, outer);
    if (!operand_node(first) || !operand_node(second))
        return operand_node(first) ? first
               : operand_node(second)
                   ? second
                   : operand_numeric(number_combine(NUMBERS, '?', first.number, second.number));

    struct c_operand either = operand_followed(parser, flow_new_node(&parser->flow),
                                               first.followed->type, OPERAND_POINTER);

    flow_link(&parser->flow, operand_node(either), operand_node(first));
    flow_link(&parser->flow, operand_node(either), operand_node(second));
    return either;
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
        operand_load(parser, left);
        left = parse_choice(parser, start);
    } else if (spelled(word, "=")) {
        left = operand_assign(parser, left, operand_load(parser, parse_assignment(parser)));
    } else {
        left =
            operand_update(parser, left, *word->text,
                           operand_escaped(operand_load(parser, parse_assignment(parser))).number);
    }
    parser->depth--;
    return left;
}

static struct c_operand parse_list(struct c_parser *parser)
{
    struct c_operand operand = parse_assignment(parser);

    while (parser_accept(parser, ",")) {
        struct number *earlier = operand_number(operand_load(parser, operand));

        operand = operand_load(parser, parse_assignment(parser));
        /* The list may be the lanes of a vector. */
        if (!operand_node(operand))
            operand.number = number_combine(NUMBERS, '?', earlier, operand.number);
    }
    return operand;
}

struct c_value parse_expression(struct c_parser *parser)
{
    return operand_value(parser, parse_list(parser));
}

static void skip_designators(struct c_parser *parser)
{
    if (!parser_sees(parser, ".") && !parser_sees(parser, "["))
        return;
    while (parser_peek(parser, 0) && !parser_accept(parser, "="))
        parser_skip_brackets(parser);
}

struct c_value parse_initialiser(struct c_parser *parser)
{
    if (!parser_accept(parser, "{"))
        return operand_value(parser, parse_assignment(parser));

    struct number *all = number_new(NUMBERS, NULL, 0);

    for (bool goes_on = parser_descend(parser); goes_on && !parser_sees(parser, "}");
         goes_on = parser_accept(parser, ",")) {
        skip_designators(parser);

        struct c_value each = parse_initialiser(parser);

        flow_escape(each.node);
        number_link(NUMBERS, all, each.number);
    }
    parser->depth--;
    parser_expect(parser, "}");
    return (struct c_value){.number = all};
}

bool parse_constant(struct c_parser *parser, uint64_t *number)
{
    struct c_operand operand = operand_load(parser, parse_assignment(parser));

    *number = operand.constant;
    return operand.is_constant;
}
