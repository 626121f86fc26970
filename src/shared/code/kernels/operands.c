// SPDX-License-Identifier: MIT
#include "shared/code/kernels/operands.h"

#define MAX_CONSTANT INT32_MAX
#define NUMBERS (&parser->flow.numbers)

enum strength strength_of(const struct token_text *word)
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

/* Knows only the operators that the size of an array is likely to have; UINT64_MAX for the rest. */
static uint64_t fold(const struct token_text *word, uint64_t a, uint64_t b)
{
    return spelled(word, "+")              ? a + b
           : spelled(word, "-")            ? a - b
           : spelled(word, "*")            ? a * b
           : spelled(word, "/") && b       ? a / b
           : spelled(word, "%") && b       ? a % b
           : spelled(word, "<<") && b < 32 ? a << b
           : spelled(word, ">>") && b < 32 ? a >> b
                                           : UINT64_MAX;
}

struct c_operand operand_constant(bool is_known, uint64_t value, struct number *number)
{
    return (struct c_operand){.number = number,
                              .is_constant = is_known && value <= MAX_CONSTANT,
                              .constant = (uint32_t)value};
}

struct c_operand operand_numeric(struct number *number)
{
    return (struct c_operand){.number = number};
}

struct c_operand operand_followed(struct c_parser *parser, struct flow_node *node,
                                  const struct c_type *type, enum operand_kind kind)
{
    struct c_value *value = SCAN_NEW(parser->scan, struct c_value);

    *value = (struct c_value){.node = node, .type = type};
    return (struct c_operand){.followed = value, .kind = (uint8_t)kind};
}

struct flow_node *operand_node(struct c_operand operand)
{
    return operand.kind == OPERAND_NUMBER ? NULL : operand.followed->node;
}

struct number *operand_number(struct c_operand operand)
{
    return operand.kind == OPERAND_NUMBER ? operand.number : NULL;
}

struct c_operand operand_escaped(struct c_operand operand)
{
    flow_escape(operand_node(operand));
    return operand_numeric(operand_number(operand));
}

struct c_operand operand_address(struct c_parser *parser, struct number *number)
{
    if (number && number->variable)
        number_mark(NUMBERS, number->variable->now, NUMBER_UNKNOWN);
    return operand_numeric(number);
}

struct c_operand operand_load(struct c_parser *parser, struct c_operand operand)
{
    const struct number *number = operand_number(operand);

    if (number && number->variable && number->type && number->type->kind == C_ARRAY)
        return operand_address(parser, operand.number);
    if (operand.kind != OPERAND_MEMORY) {
        operand.kind = operand.kind == OPERAND_NUMBER ? OPERAND_NUMBER : OPERAND_POINTER;
        return operand;
    }
    if (operand.followed->type->kind == C_ARRAY)
        return operand_followed(parser, operand_node(operand),
                                type_pointer_to(parser->scan, operand.followed->type->target),
                                OPERAND_POINTER);
    flow_touch(&parser->flow, operand_node(operand),
               operand.followed->type->kind == C_UNKNOWN ? USE_ESCAPED : USE_READ,
               operand.followed->type);
    return operand_numeric(flow_load(&parser->flow, operand_node(operand), operand.followed->type));
}

struct c_value operand_value(struct c_parser *parser, struct c_operand operand)
{
    operand = operand_load(parser, operand);
    return operand_node(operand) ? *operand.followed : (struct c_value){.number = operand.number};
}

struct c_operand operand_dereference(struct c_parser *parser, struct c_operand operand)
{
    if (!operand_node(operand))
        return operand_numeric(number_part(NUMBERS, operand.number, NULL));
    operand = operand_load(parser, operand);
    if (!operand_node(operand) || operand.followed->type->kind != C_POINTER) {
        flow_escape(operand_node(operand));
        return operand_numeric(number_new(NUMBERS, NULL, NUMBER_UNKNOWN));
    }
    return operand_followed(parser, operand_node(operand), operand.followed->type->target,
                            OPERAND_MEMORY);
}

static struct c_operand keep(struct c_parser *parser, struct c_operand to, struct number *number)
{
    return operand_numeric(
        operand_node(to) ? flow_store(&parser->flow, operand_node(to), to.followed->type, number)
                         : number_assign(NUMBERS, to.number, number));
}

/* The operator, or the one in an assignment such as `+=`, on two numbers. */
static struct number *calculate(struct c_parser *parser, char symbol, struct number *left,
                                struct number *right)
{
    return strchr("+-*/", symbol) ? number_combine(NUMBERS, symbol, left, right)
                                  : number_integer(NUMBERS);
}

struct c_operand operand_update(struct c_parser *parser, struct c_operand operand, char symbol,
                                struct number *by)
{
    if (operand.kind == OPERAND_MEMORY)
        flow_touch(&parser->flow, operand_node(operand), USE_READ | USE_WRITE,
                   operand.followed->type);

    struct c_operand old = operand_load(parser, operand);

    if (operand_node(operand) && operand.kind != OPERAND_MEMORY)
        return old;

    struct c_operand now =
        keep(parser, operand, calculate(parser, symbol, operand_number(old), by));

    return operand_node(old) ? old : now;
}

struct c_operand operand_member(struct c_parser *parser, struct c_operand operand)
{
    const struct token_text *name = parser_accept_name(parser);

    parser->has_failed |= !name;
    if (!operand_node(operand))
        return operand_numeric(number_part(NUMBERS, operand.number, name));
    if (operand.kind != OPERAND_MEMORY)
        return operand_escaped(operand);
    if (operand.followed->type->kind == C_ELEMENT)
        return operand;

    const struct c_type *type = type_of_member(parser->scan, operand.followed->type, name);

    if (!type) {
        flow_escape(operand_node(operand));
        return operand_numeric(number_new(NUMBERS, NULL, NUMBER_UNKNOWN));
    }
    flow_use(operand_node(operand), 0, operand.followed->type);
    return operand_followed(parser, flow_member_of(&parser->flow, operand_node(operand)), type,
                            OPERAND_MEMORY);
}

struct c_operand operand_combine(struct c_parser *parser, const struct token_text *word,
                                 struct c_operand left, struct c_operand right)
{
    enum strength strength = strength_of(word);

    if (left.is_constant && right.is_constant)
        return operand_constant(true, fold(word, left.constant, right.constant),
                                number_integer(NUMBERS));
    if (strength == BINDS_SUM && operand_node(left) && !operand_node(right))
        return left;
    if (spelled(word, "+") && operand_node(right) && !operand_node(left))
        return right;

    bool only_compares = strength <= BINDS_AND || strength == BINDS_EQUALITY ||
                         strength == BINDS_ORDER || (spelled(word, "-") && operand_node(left));

    if (!only_compares) {
        flow_escape(operand_node(left));
        flow_escape(operand_node(right));
    }
    return operand_numeric(
        calculate(parser, *word->text, operand_number(left), operand_number(right)));
}

void parser_point(struct c_parser *parser, struct flow_node *node, struct c_value value)
{
    flow_assign(&parser->flow, node, value.node);
    number_link(NUMBERS, &node->loaded, value.number);
}

struct c_operand operand_assign(struct c_parser *parser, struct c_operand to,
                                struct c_operand value)
{
    if (to.kind == OPERAND_VARIABLE) {
        parser_point(parser, operand_node(to), operand_value(parser, value));
        return operand_load(parser, to);
    }
    if (operand_node(to))
        flow_touch(&parser->flow, operand_node(to),
                   to.kind == OPERAND_MEMORY ? USE_WRITE : USE_ESCAPED, to.followed->type);
    return keep(parser, to, operand_escaped(value).number);
}
