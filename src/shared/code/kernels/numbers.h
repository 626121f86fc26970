// SPDX-License-Identifier: MIT
/*
 * Follows numbers through variables, operators and calls, to learn what a kernel stores (`struct
 * stores`). Each value is a node of a graph, with an edge to every value that is made from it.
 * Conditions are ignored: a variable may hold anything that it was given so far, and inside a loop
 * also what the loop gives it later. NULL is a value of which there is nothing to say, such as 0.
 */
#pragma once

#include "shared/code/kernels/types.h"
#include "shared/events/stores.h"

/* Traits that only the graph needs, beside those of `enum store_trait`. */
#define NUMBER_VARIES (STORES_PACKED << 1) /* it may differ between the elements of one launch */
#define NUMBER_TINY (STORES_PACKED << 2)   /* it is made from a constant below 0.01 */

#define NUMBER_UNKNOWN (STORES_UNBOUNDED | STORES_COMPUTED | NUMBER_VARIES)

struct number {
    struct stores holds;
    const struct c_type *type;        /* NULL for an integer, or if it is not known */
    struct number_variable *variable; /* that it is, or is a part of; or NULL */
    /* Private: */
    struct number_edge *uses;
    struct number *next_queued;
    uint8_t growths;
    bool is_queued;
    bool is_literal, is_zero; /* a literal may have a sign */
};

struct number_variable {
    struct number *now;
    unsigned loops; /* around its declaration; NUMBER_STATIC if it outlives a call */
};

#define NUMBER_STATIC UINT32_MAX

/* Starts zeroed, with `scan` set. */
struct number_graph {
    struct source_scan *scan;
    unsigned loops; /* around the statement that is being parsed */
    struct number *queue, *integer;
};

/* The floating-point type of a scalar, a vector or an array of those; or SCALAR_UNKNOWN. */
enum scalar_type type_real(const struct c_type *type);

static inline enum scalar_type number_real(const struct number *number)
{
    return type_real(number ? number->type : NULL);
}

struct number *number_new(struct number_graph *graph, const struct c_type *type, unsigned traits);
void number_mark(struct number_graph *graph, struct number *number, unsigned traits);

/* `to` may be whatever `from` is. */
void number_link(struct number_graph *graph, struct number *to, struct number *from);

/* The result of arithmetic on integers, or of a comparison. */
struct number *number_integer(struct number_graph *graph);

/* A literal, or a constant that the compiler defines. */
struct number *number_constant(struct number_graph *graph, struct token_text *word);

/* An argument of the kernel, or what is read from memory that may hold `stored`. */
struct number *number_input(struct number_graph *graph, const struct c_type *type, unsigned traits,
                            struct number *stored);

/* As by a cast, and as by as_uint() or as_float(). */
struct number *number_convert(struct number_graph *graph, struct number *from,
                              const struct c_type *type);
struct number *number_reinterpret(struct number_graph *graph, struct number *from,
                                  const struct c_type *type);

/* A member, or without a `name` an element or what a pointer to a variable leads to. */
struct number *number_part(struct number_graph *graph, struct number *whole,
                           const struct token_text *name);

struct number *number_negate(struct number_graph *graph, struct number *from);

/* `operation` is one of "+-*" and "/"; '?' for either operand; or '<' for the less or greater. */
struct number *number_combine(struct number_graph *graph, char operation, struct number *left,
                              struct number *right);

struct number_variable *number_declare(struct number_graph *graph, const struct c_type *type,
                                       bool is_automatic);

/* Gives the value to the variable that `to` is a part of, if any. Returns it as converted. */
struct number *number_assign(struct number_graph *graph, const struct number *to,
                             struct number *from);

/* Gives each value the traits of all that it is made from. */
void number_solve(struct number_graph *graph);
