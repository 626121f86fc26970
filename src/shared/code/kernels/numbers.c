// SPDX-License-Identifier: MIT
#include "shared/code/kernels/numbers.h"

#include "shared/base/affix.h"

#include <stdlib.h>

/* A bound that grows so often is that of a product in a loop. */
#define MAX_GROWTHS 16
#define MAX_DEGREE 64
#define MAX_EXPONENT 2048

/* Integers are not measured, so each counts as the greatest that it could be. */
#define INTEGER_EXPONENT 64

#define INFINITIES (STORES_INFINITY | STORES_MINUS_INFINITY)
#define FORMATS (STORES_REALS | STORES_INTEGER)

enum edge_kind {
    EDGE_COPY,
    EDGE_NEGATION,
    EDGE_FACTOR,
    EDGE_DIVISOR,
    EDGE_AS_REAL,
};

struct number_edge {
    struct number *to;
    const struct number *other; /* factor; may be NULL */
    enum edge_kind kind;
    unsigned drops; /* the traits that do not pass */
    struct number_edge *next;
};

enum scalar_type type_real(const struct c_type *type)
{
    type = type ? type_innermost(type) : &unknown_c_type;
    return type->kind == C_ELEMENT && scalar_is_real(type->element.scalar) ? type->element.scalar
                                                                           : SCALAR_UNKNOWN;
}

static bool is_integer(const struct c_type *type)
{
    type = type ? type_innermost(type) : &unknown_c_type;
    return type->kind == C_OPAQUE || (type->kind == C_ELEMENT && !type_real(type));
}

static void enqueue(struct number_graph *graph, struct number *number)
{
    if (number->is_queued)
        return;
    number->is_queued = true;
    number->next_queued = graph->queue;
    graph->queue = number;
}

void number_mark(struct number_graph *graph, struct number *number, unsigned traits)
{
    if (!number)
        return;
    number->holds.traits |= (uint16_t)traits;
    enqueue(graph, number);
}

struct number *number_new(struct number_graph *graph, const struct c_type *type, unsigned traits)
{
    struct number *number = SCAN_NEW(graph->scan, struct number);

    number->type = type;
    number_mark(graph, number, traits | stores_trait_of(type_real(type)));
    return number;
}

/* Returns `edge.to`. */
static struct number *add_edge(struct number_graph *graph, struct number *from,
                               struct number_edge edge)
{
    if (from && from != edge.to) {
        edge.next = from->uses;
        *(from->uses = SCAN_NEW(graph->scan, struct number_edge)) = edge;
    }
    return edge.to;
}

void number_link(struct number_graph *graph, struct number *to, struct number *from)
{
    add_edge(graph, from, (struct number_edge){.to = to});
}

static struct number *derive(struct number_graph *graph, struct number *from,
                             const struct c_type *type, unsigned drops)
{
    return add_edge(graph, from,
                    (struct number_edge){.to = number_new(graph, type, 0), .drops = drops});
}

struct number *number_integer(struct number_graph *graph)
{
    if (!graph->integer) {
        graph->integer = number_new(graph, NULL, STORES_INTEGER | NUMBER_VARIES);
        graph->integer->holds.exponent = INTEGER_EXPONENT;
    }
    return graph->integer;
}

static const struct c_type *real_type(struct source_scan *scan, const char *name)
{
    return type_built_in(scan, scan_spell(scan, name, strlen(name)));
}

/* strtod() would depend on the program's locale, and could trap. Only the power of ten matters. */
static struct number *literal(struct number_graph *graph, const char *text)
{
    bool is_hex = text[0] == '0' && (text[1] | 0x20) == 'x';
    const char *first = text + strspn(text, "0."), *end = text + strspn(text, "0123456789.");
    const char *point = text + strspn(text, "0123456789");
    bool is_real = strpbrk(text, is_hex ? "pP" : ".eE"), is_zero = first >= end;
    long scale = (*end | 0x20) == 'e' ? strtol(end + 1, NULL, 10) : 0;
    char suffix = (char)(text[strlen(text) - 1] | 0x20);

    if (!is_real && !is_hex && is_zero)
        return NULL;

    const char *type = suffix == 'f' ? "float" : suffix == 'h' ? "half" : "double";
    struct number *number = is_real ? number_new(graph, real_type(graph->scan, type), 0)
                                    : number_new(graph, NULL, STORES_INTEGER);

    number->is_literal = true;
    number->is_zero = is_zero && !is_hex;
    if (scale < -MAX_EXPONENT / 4 || scale > MAX_EXPONENT / 4 || (is_hex && is_real)) {
        number->holds.traits |= NUMBER_UNKNOWN;
        return number;
    }

    long digits = is_hex ? (long)strlen(text) : point - first + (first > point) + scale;

    if (digits > 0 && (is_hex || !is_zero))
        number->holds.exponent = (uint16_t)min_u64(((uint64_t)digits * 10 + 2) / 3, MAX_EXPONENT);
    else if (is_zero || digits < -1)
        number->holds.traits |= NUMBER_TINY;
    return number;
}

struct number *number_constant(struct number_graph *graph, struct token_text *word)
{
    static const struct {
        const char *prefix;
        unsigned traits;
        uint16_t exponent;
    } reals[] = {
        {.prefix = "INFINITY", .traits = STORES_INFINITY},
        {.prefix = "HUGE_VAL", .traits = STORES_INFINITY},
        {.prefix = "NAN"},
        {.prefix = "M_", .exponent = 2},
        {.prefix = "MAXFLOAT", .exponent = 128},
        {.prefix = "FLT_MAX", .exponent = 128},
        {.prefix = "DBL_MAX", .exponent = 1024},
        {.prefix = "HALF_MAX", .exponent = 16},
        {.prefix = "FLT_", .traits = NUMBER_TINY},
        {.prefix = "DBL_", .traits = NUMBER_TINY},
        {.prefix = "HALF_", .traits = NUMBER_TINY},
    };

    if (word->kind == TOKEN_NUMBER || *word->text == '.')
        return literal(graph, word->text);
    for (size_t i = 0; i < COUNT_OF(reals); i++) {
        if (starts_with(word->text, reals[i].prefix)) {
            struct number *number =
                number_new(graph, real_type(graph->scan, "float"), reals[i].traits);

            number->holds.exponent = reals[i].exponent;
            return number;
        }
    }
    return number_integer(graph);
}

static uint16_t integer_exponent(const struct c_type *type)
{
    if (!is_integer(type))
        return 0;
    type = type_innermost(type);
    return type->kind == C_ELEMENT ? (uint16_t)(8 * scalar_size(type->element.scalar))
                                   : INTEGER_EXPONENT;
}

struct number *number_input(struct number_graph *graph, const struct c_type *type, unsigned traits,
                            struct number *stored)
{
    struct number *number = derive(graph, stored, type, FORMATS);

    number->holds.traits |=
        (uint16_t)(is_integer(type) ? (traits & ~(unsigned)STORES_ARGUMENT) | STORES_INTEGER
                                    : traits);
    number->holds.degree = !is_integer(type);
    number->holds.exponent = integer_exponent(type);
    return number;
}

struct number *number_convert(struct number_graph *graph, struct number *from,
                              const struct c_type *type)
{
    if (type_real(type))
        return from && number_real(from) == type_real(type) ? from
                                                            : derive(graph, from, type, FORMATS);
    if (is_integer(type) && number_real(from))
        return number_integer(graph);
    return from && type && type->kind == C_POINTER ? derive(graph, from, type, 0) : from;
}

struct number *number_reinterpret(struct number_graph *graph, struct number *from,
                                  const struct c_type *type)
{
    struct number *number =
        add_edge(graph, from,
                 (struct number_edge){.to = number_new(graph, type, 0),
                                      .kind = type_real(type) ? EDGE_AS_REAL : EDGE_COPY,
                                      .drops = type_real(type) ? FORMATS : 0});

    if (type_real(type) && type_real(type) != number_real(from))
        number->holds.traits |= NUMBER_UNKNOWN;
    return number;
}

struct number *number_part(struct number_graph *graph, struct number *whole,
                           const struct token_text *name)
{
    const struct c_type *of = whole ? whole->type : NULL;

    if (!of || of->kind == C_ELEMENT)
        return whole;

    const struct c_type *type = name ? type_of_member(graph->scan, of, name) : of->target;
    bool has_reals = of->scalars >= 1u << SCALAR_HALF;
    bool is_pun = of->kind == C_POINTER || (of->kind == C_UNION && has_reals);
    struct number *part = is_pun ? number_reinterpret(graph, whole, type)
                                 : derive(graph, whole, type,
                                          type_real(type)                 ? FORMATS
                                          : has_reals && is_integer(type) ? STORES_REALS
                                                                          : 0);

    part->variable = whole->variable;
    part->holds.exponent = integer_exponent(type);
    return part;
}

struct number *number_negate(struct number_graph *graph, struct number *from)
{
    if (!number_real(from))
        return from && !from->is_literal ? number_integer(graph) : from;

    struct number *negated = number_new(graph, from->type, 0);

    negated->is_literal = from->is_literal;
    negated->is_zero = from->is_zero;
    return add_edge(graph, from, (struct number_edge){.to = negated, .kind = EDGE_NEGATION});
}

struct number *number_combine(struct number_graph *graph, char operation, struct number *left,
                              struct number *right)
{
    const struct number *wider = !left || number_real(right) > number_real(left) ? right : left;
    bool is_real = number_real(wider), only_chooses = operation == '?' || operation == '<';

    if (!wider || (!is_real && !only_chooses))
        return wider ? number_integer(graph) : NULL;

    struct number_edge edge = {
        .to = number_new(graph, wider->type, only_chooses ? 0 : STORES_COMPUTED),
        .other = right,
        .kind = operation == '*' ? EDGE_FACTOR : EDGE_COPY,
        /* An infinite bound is never the result, unless the other operand is infinite too. */
        .drops = (is_real ? FORMATS : 0) | (only_chooses ? 0 : STORES_PACKED) |
                 (operation == '<' ? INFINITIES | STORES_ARGUMENT : 0)};

    add_edge(graph, left, edge);
    edge.other = left;
    edge.kind = operation == '-' ? EDGE_NEGATION : operation == '/' ? EDGE_DIVISOR : edge.kind;
    edge.to->holds.traits |= operation == '/' ? STORES_QUOTIENT : 0;
    /* 1.0f / 0.0f is a way to write an infinity, unless a macro is zero by mistake. */
    if (operation == '/' && left && left->is_literal && right && right->is_zero)
        edge.to->holds.traits |= INFINITIES;
    return add_edge(graph, right, edge);
}

struct number_variable *number_declare(struct number_graph *graph, const struct c_type *type,
                                       bool is_automatic)
{
    struct number_variable *variable = SCAN_NEW(graph->scan, struct number_variable);

    variable->loops = is_automatic ? graph->loops : NUMBER_STATIC;
    variable->now = number_new(graph, type, 0);
    variable->now->variable = variable;
    return variable;
}

struct number *number_assign(struct number_graph *graph, const struct number *to,
                             struct number *from)
{
    struct number_variable *variable = to ? to->variable : NULL;

    if (!variable)
        return from;
    from = number_convert(graph, from, to->type);
    /* Without a loop in between, the earlier uses of the variable cannot see this value. */
    if (variable->loops == graph->loops) {
        variable->now = derive(graph, variable->now, variable->now->type, 0);
        variable->now->variable = variable;
    }
    number_link(graph, variable->now, from);
    return from;
}

static struct stores across(const struct number_edge *edge, struct stores from)
{
    unsigned infinities = from.traits & INFINITIES;

    if (edge->kind == EDGE_DIVISOR)
        return (struct stores){.traits =
                                   from.traits & (NUMBER_VARIES | NUMBER_TINY | STORES_UNBOUNDED)
                                       ? NUMBER_UNKNOWN
                                       : 0};
    if (edge->kind == EDGE_NEGATION && infinities && infinities != INFINITIES)
        from.traits ^= INFINITIES;
    if (edge->kind == EDGE_AS_REAL && (from.traits & STORES_INTEGER))
        from.traits |= STORES_PACKED;
    if (edge->kind == EDGE_FACTOR && edge->other) {
        from.degree += edge->other->holds.degree;
        from.exponent += edge->other->holds.exponent;
    }
    from.traits &= (uint16_t)~edge->drops;
    return from;
}

void number_solve(struct number_graph *graph)
{
    for (struct number *number; (number = graph->queue);) {
        graph->queue = number->next_queued;
        number->is_queued = false;
        for (const struct number_edge *edge = number->uses; edge; edge = edge->next) {
            struct number *to = edge->to;
            struct stores before = to->holds;
            struct stores now = stores_join(before, across(edge, number->holds));
            bool grows = now.degree != before.degree || now.exponent != before.exponent;

            scan_spend(graph->scan, grows);
            if (grows && (to->growths == MAX_GROWTHS || now.degree > MAX_DEGREE ||
                          now.exponent > MAX_EXPONENT))
                now.traits |= STORES_UNBOUNDED;
            to->holds.traits = now.traits;
            if (grows && !(now.traits & STORES_UNBOUNDED)) {
                to->holds = now;
                to->growths++;
                enqueue(graph, to);
            } else if (now.traits != before.traits) {
                enqueue(graph, to);
            }
        }
    }
}
