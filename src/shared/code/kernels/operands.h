// SPDX-License-Identifier: MIT
/* What the operators of C do with their operands. A pointer escapes at any that is not followed. */
#pragma once

#include "shared/code/kernels/parser.h"

enum operand_kind {
    OPERAND_NUMBER,   /* anything but a followed pointer or its memory */
    OPERAND_POINTER,  /* the value of the pointer `node` */
    OPERAND_VARIABLE, /* the pointer variable `node` itself */
    OPERAND_MEMORY,   /* an object that `node` points to, which has not been read or written yet */
};

/* It fits two registers, which keeps the frames of the recursion small. */
struct c_operand {
    union {
        struct number *number;
        const struct c_value *followed;
    };
    uint32_t constant;
    uint8_t kind;
    bool is_constant;
};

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

/* BINDS_NOT for any other token, and for NULL. */
enum strength strength_of(const struct token_text *word);

struct c_operand operand_constant(bool is_known, uint64_t value, struct number *number);
struct c_operand operand_numeric(struct number *number);
struct c_operand operand_followed(struct c_parser *parser, struct flow_node *node,
                                  const struct c_type *type, enum operand_kind kind);
struct flow_node *operand_node(struct c_operand operand);
struct number *operand_number(struct c_operand operand);
struct c_operand operand_escaped(struct c_operand operand);

/* What is written through a pointer to a variable is not followed. */
struct c_operand operand_address(struct c_parser *parser, struct number *number);

/* The operand as a value: memory is read, except an array, which becomes a pointer. */
struct c_operand operand_load(struct c_parser *parser, struct c_operand operand);

struct c_value operand_value(struct c_parser *parser, struct c_operand operand);
struct c_operand operand_dereference(struct c_parser *parser, struct c_operand operand);

/* Notes a change such as `++` or `+=`, and returns its value. */
struct c_operand operand_update(struct c_parser *parser, struct c_operand operand, char symbol,
                                struct number *by);

struct c_operand operand_member(struct c_parser *parser, struct c_operand operand);
struct c_operand operand_combine(struct c_parser *parser, const struct token_text *word,
                                 struct c_operand left, struct c_operand right);
struct c_operand operand_assign(struct c_parser *parser, struct c_operand to,
                                struct c_operand value);
