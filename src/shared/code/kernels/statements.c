// SPDX-License-Identifier: MIT
/* The parser's part for statements, functions and the program as a whole. */
#include "shared/code/kernels/parser.h"

static void parse_statement(struct c_parser *parser);

static struct flow_node *node_for(struct c_parser *parser, const struct c_type *type)
{
    return type->kind == C_POINTER || type->kind == C_IMAGE ? flow_new_node(&parser->flow) : NULL;
}

static void declare_function(struct c_parser *parser, const struct c_declarator *declared,
                             const struct c_type *result, bool has_body)
{
    struct callee *callee = flow_callee(&parser->flow, declared->name);

    callee->is_overloaded |= declared->attributes.is_overloadable;
    callee->result.type = result;
    callee->is_own = !callee->is_overloaded;
    callee->has_unseen_overload |= callee->is_overloaded && !has_body;
}

static void declare_type(struct c_parser *parser, const struct c_declarator *declared)
{
    const struct c_type *type = declared->type;

    /* A typedef's `aligned` replaces the alignment, and leaves the size as it is. */
    if (declared->attributes.alignment) {
        struct c_type *aligned = SCAN_NEW(parser->scan, struct c_type);

        *aligned = *type;
        aligned->alignment = declared->attributes.alignment;
        type = aligned;
    }
    parser_bind(parser,
                (struct name_binding){.name = declared->name, .type = type, .is_typedef = true});
}

/* Only a function's own variables are followed: any kernel can see the others. */
static void declare_variable(struct c_parser *parser, const struct c_declarator *declared,
                             bool is_automatic)
{
    struct flow_node *node = is_automatic ? node_for(parser, declared->type) : NULL;
    struct number_variable *variable =
        node ? NULL : number_declare(&parser->flow.numbers, declared->type, is_automatic);

    parser_bind(parser, (struct name_binding){.name = declared->name,
                                              .type = declared->type,
                                              .node = node,
                                              .variable = variable});
    if (!parser_accept(parser, "="))
        return;

    size_t start = parser->at;
    struct c_value value = parse_initialiser(parser);

    if (node) {
        parser_point(parser, node, value);
        return;
    }
    flow_escape(value.node);
    number_assign(&parser->flow.numbers, variable->now, value.number);
    parser_bind(parser,
                (struct name_binding){.name = declared->name,
                                      .type = declared->type,
                                      .variable = variable,
                                      .origins = origins_of(parser->tokens, start, parser->at)});
}

static void parse_block(struct c_parser *parser)
{
    const struct name_binding *scope = parser->bindings;

    parser_expect(parser, "{");
    while (!parser->has_failed && !parser_accept(parser, "}"))
        parse_statement(parser);
    parser_end_scope(parser, scope);
}

static void define_parameter(struct c_parser *parser, struct c_parameter *parameter,
                             struct callee_slot *slot, bool is_kernel)
{
    struct number_graph *numbers = &parser->flow.numbers;
    struct name_binding binding = {.name = parameter->name,
                                   .type = parameter->type,
                                   .node = node_for(parser, parameter->type),
                                   .origins = FROM_ARGUMENT};

    slot->is_defined = true;
    parameter->node = binding.node;
    flow_assign(&parser->flow, binding.node, slot->node);
    if (!binding.node) {
        flow_escape(slot->node);
        binding.variable = number_declare(numbers, binding.type, true);
        number_assign(numbers, binding.variable->now,
                      is_kernel ? number_input(numbers, binding.type, STORES_ARGUMENT, NULL)
                                : &slot->number);
    } else if (parameter->is_local) {
        number_link(numbers, &binding.node->loaded, &binding.node->stored);
    }
    if (binding.name)
        parser_bind(parser, binding);
}

static void define_function(struct c_parser *parser, const struct c_declarator *declared,
                            bool is_kernel)
{
    const struct name_binding *scope = parser->bindings;
    struct callee *callee = parser->function = flow_callee(&parser->flow, declared->name);
    struct callee_slot **cursor = &callee->slots;
    size_t body = parser->at;

    for (struct c_parameter *each = declared->parameters; each; each = each->next)
        define_parameter(parser, each, flow_next_slot(&parser->flow, &cursor), is_kernel);
    parser->flow.guards = (struct guards){.clock = parser->flow.guards.clock};
    parse_block(parser);
    parser_end_scope(parser, scope);
    callee->is_followed = !parser->has_failed;
    if (parser->has_failed) {
        for (struct c_parameter *each = declared->parameters; each; each = each->next)
            flow_escape(each->node);
        parser->has_failed = false;
        parser->at = body;
        parser_skip_brackets(parser);
    }
    if (is_kernel) {
        struct c_kernel *kernel = SCAN_NEW(parser->scan, struct c_kernel);

        *kernel = (struct c_kernel){
            .name = declared->name, .parameters = declared->parameters, .next = parser->kernels};
        parser->kernels = kernel;
    }
}

static void parse_declaration(struct c_parser *parser, bool is_in_function)
{
    struct c_specifiers specifiers = parse_specifiers(parser);

    if (parser_accept(parser, ";"))
        return;
    do {
        struct c_declarator declared = parse_declarator(parser, &specifiers);

        if (!declared.name) {
            parser->has_failed = true;
        } else if (specifiers.is_typedef) {
            declare_type(parser, &declared);
        } else if (!declared.is_function) {
            declare_variable(parser, &declared, is_in_function && !specifiers.is_static);
        } else if (is_in_function || !parser_sees(parser, "{")) {
            declare_function(parser, &declared, specifiers.type, false);
        } else {
            declare_function(parser, &declared, specifiers.type, true);
            define_function(parser, &declared, specifiers.is_kernel);
            return;
        }
    } while (parser_accept(parser, ","));
    parser_expect(parser, ";");
}

/* An expression that may be left out, and the token that ends it. */
static struct c_value parse_until(struct c_parser *parser, const char *end)
{
    struct c_value value =
        parser_sees(parser, end) ? (struct c_value){0} : parse_expression(parser);

    parser_expect(parser, end);
    return value;
}

static void parse_simple_statement(struct c_parser *parser)
{
    if (parser_sees_type(parser, 0))
        parse_declaration(parser, true);
    else
        parse_until(parser, ";");
}

/* Parses a condition and the token that ends it, and returns its doubts. */
static unsigned parse_condition(struct c_parser *parser, const char *end)
{
    size_t start = parser->at;

    parse_until(parser, end);
    return parser->has_failed ? 0 : doubts_of_condition(parser->tokens, start, parser->at - 1);
}

static unsigned parse_loop_condition(struct c_parser *parser, const char *end)
{
    size_t start = parser->at;

    parse_until(parser, end);
    return parser->has_failed ? 0 : doubts_of_loop(parser->tokens, start, parser->at - 1);
}

static void parse_guarded(struct c_parser *parser, unsigned doubts)
{
    const struct guard *outer = parser->flow.guards.innermost;

    guards_enter(parser->scan, &parser->flow.guards, doubts);
    parse_statement(parser);
    guards_leave(&parser->flow.guards, outer);
}

/* The body of a loop or of a switch, which is as far as a `break` or a `continue` goes. */
static void parse_body(struct c_parser *parser, unsigned doubts)
{
    unsigned skipped = parser->flow.guards.skipped;

    parse_guarded(parser, doubts);
    parser->flow.guards.skipped = skipped;
}

static void parse_for(struct c_parser *parser)
{
    const struct name_binding *scope = parser->bindings;

    parser_expect(parser, "(");
    parse_simple_statement(parser);
    parser->flow.numbers.loops++;

    unsigned doubts = parse_loop_condition(parser, ";");
    const struct guard *outer = parser->flow.guards.innermost;

    /* This part runs after the body. */
    guards_enter(parser->scan, &parser->flow.guards, GUARD_OBSCURE);
    parse_until(parser, ")");
    guards_leave(&parser->flow.guards, outer);
    parse_body(parser, doubts);
    parser->flow.numbers.loops--;
    parser_end_scope(parser, scope);
}

static void parse_return(struct c_parser *parser)
{
    struct number *result = &parser->function->result;
    struct c_value value = parse_until(parser, ";");

    flow_escape(value.node);
    number_link(&parser->flow.numbers, result,
                number_convert(&parser->flow.numbers, value.number, result->type));
    number_mark(&parser->flow.numbers, result, value.node ? NUMBER_UNKNOWN : 0);
}

/* A chain of `else if` is a loop here, since generated code has long ones. */
static void parse_if(struct c_parser *parser)
{
    const struct guard *outer = parser->flow.guards.innermost;
    bool has_else;

    do {
        parser_expect(parser, "(");

        unsigned doubts = parse_condition(parser, ")");

        parse_guarded(parser, doubts);
        has_else = parser_accept(parser, "else");
        guards_enter(parser->scan, &parser->flow.guards, doubts);
    } while (has_else && parser_accept(parser, "if"));
    if (has_else)
        parse_statement(parser);
    guards_leave(&parser->flow.guards, outer);
}

static void skip_labels(struct c_parser *parser)
{
    for (;;) {
        if (parser_accept(parser, "case"))
            parse_until(parser, ":");
        else if (spelled(parser_peek(parser, 1), ":") && parser_accept_name(parser))
            parser->at++;
        else
            return;
    }
}

static void parse_unlabelled(struct c_parser *parser)
{
    struct guards *guards = &parser->flow.guards;

    if (parser_sees(parser, "{")) {
        parse_block(parser);
    } else if (parser_accept(parser, "if")) {
        parse_if(parser);
    } else if (parser_accept(parser, "for")) {
        parse_for(parser);
    } else if (parser_accept(parser, "while")) {
        parser->flow.numbers.loops++;
        parser_expect(parser, "(");
        parse_body(parser, parse_loop_condition(parser, ")"));
        parser->flow.numbers.loops--;
    } else if (parser_accept(parser, "switch")) {
        parser_expect(parser, "(");
        parse_until(parser, ")");
        parse_body(parser, GUARD_OBSCURE);
    } else if (parser_accept(parser, "do")) {
        parser->flow.numbers.loops++;
        parse_body(parser, 0);
        parser_expect(parser, "while");
        parse_until(parser, ";");
        parser->flow.numbers.loops--;
    } else if (parser_accept(parser, "return")) {
        parse_return(parser);
        guards->returned |= guards_doubts(guards);
    } else if (parser_accept(parser, "goto")) {
        parser_accept_name(parser);
        parser_expect(parser, ";");
        guards->returned |= GUARD_OBSCURE;
    } else if (parser_accept(parser, "break") || parser_accept(parser, "continue")) {
        parser_expect(parser, ";");
        guards->skipped |= guards_doubts(guards);
    } else {
        parse_simple_statement(parser);
    }
}

static void parse_statement(struct c_parser *parser)
{
    struct c_attributes hints = {0};

    if (parser_descend(parser)) {
        skip_labels(parser);
        parse_attributes(parser, &hints);
        parser->has_failed |= hints.is_obscure;
        parse_unlabelled(parser);
    }
    parser->depth--;
}

/* Skips to just after the next semicolon or block. */
static void skip_declaration(struct c_parser *parser)
{
    for (bool is_last = false; !is_last && parser_peek(parser, 0); parser_skip_brackets(parser))
        is_last = parser_sees(parser, ";") || parser_sees(parser, "{");
}

const struct c_kernel *parse_program(struct source_scan *scan, struct lexemes tokens,
                                     bool *is_whole)
{
    struct c_parser parser = {
        .scan = scan, .flow = {.scan = scan, .numbers = {.scan = scan}}, .tokens = tokens};

    *is_whole = true;
    while (parser_peek(&parser, 0)) {
        size_t start = parser.at;

        if (!parser_accept(&parser, ";"))
            parse_declaration(&parser, false);
        if (parser.has_failed) {
            *is_whole = parser.has_failed = false;
            parser.at = start;
            skip_declaration(&parser);
        }
    }
    flow_solve(&parser.flow, *is_whole);
    return parser.kernels;
}
