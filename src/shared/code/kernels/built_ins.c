// SPDX-License-Identifier: MIT
/* What OpenCL C's own functions do with their arguments. In each table, the first row that fits
 * counts. */
#include "shared/base/affix.h"
#include "shared/code/kernels/parser.h"

#define NO_ARGUMENT CALL_KEPT_ARGUMENTS

static const struct built_in_use {
    const char *prefix;
    unsigned argument, uses;
    unsigned stores; /* if it writes: the argument that it stores */
    char operation;  /* as for number_combine(), if that is combined with what was there */
} built_in_uses[] = {
    {.prefix = "vload", .argument = 1, .uses = USE_READ},
    {.prefix = "vstore", .argument = 2, .uses = USE_WRITE, .stores = 0},
    {.prefix = "atomic_load", .argument = 0, .uses = USE_READ},
    {.prefix = "atomic_init", .argument = 0, .uses = USE_ATOMIC, .stores = 1},
    {.prefix = "atomic_store", .argument = 0, .uses = USE_ATOMIC, .stores = 1},
    {.prefix = "atomic_exchange", .argument = 0, .uses = USE_ATOMIC, .stores = 1},
    {.prefix = "atomic_flag_clear", .argument = 0, .uses = USE_ATOMIC, .stores = 1},
    {.prefix = "atomic_xchg", .argument = 0, .uses = USE_ATOMIC, .stores = 1},
    {.prefix = "atom_xchg", .argument = 0, .uses = USE_ATOMIC, .stores = 1},
    {.prefix = "atomic_c", .argument = 0, .uses = USE_READ | USE_ATOMIC, .stores = 2},
    {.prefix = "atom_c", .argument = 0, .uses = USE_READ | USE_ATOMIC, .stores = 2},
    {.prefix = "atomic_",
     .argument = 0,
     .uses = USE_READ | USE_ATOMIC,
     .stores = 1,
     .operation = '+'},
    {.prefix = "atom_",
     .argument = 0,
     .uses = USE_READ | USE_ATOMIC,
     .stores = 1,
     .operation = '+'},
    {.prefix = "async_work_group_", .argument = 0, .uses = USE_WRITE, .stores = NO_ARGUMENT},
    {.prefix = "async_work_group_", .argument = 1, .uses = USE_READ},
    {.prefix = "prefetch", .argument = 0, .uses = 0},
    {.prefix = "read_image", .argument = 0, .uses = USE_READ},
    {.prefix = "write_image", .argument = 0, .uses = USE_WRITE, .stores = 2},
    {.prefix = "get_image_", .argument = 0, .uses = 0},
    {.prefix = "intel_sub_group_block_read", .argument = 0, .uses = USE_READ},
    {.prefix = "intel_sub_group_block_write",
     .argument = 0,
     .uses = USE_WRITE,
     .stores = NO_ARGUMENT},
    {.prefix = "fract", .argument = 1, .uses = USE_WRITE, .stores = 0},
    {.prefix = "frexp", .argument = 1, .uses = USE_WRITE, .stores = 0},
    {.prefix = "lgamma_r", .argument = 1, .uses = USE_WRITE, .stores = 0},
    {.prefix = "modf", .argument = 1, .uses = USE_WRITE, .stores = 0},
    {.prefix = "sincos", .argument = 1, .uses = USE_WRITE, .stores = 0},
    {.prefix = "remquo", .argument = 2, .uses = USE_WRITE, .stores = 0},
};

static const struct built_in_use *find_use(const struct token_text *name, unsigned index)
{
    for (const struct built_in_use *row = built_in_uses;
         row < built_in_uses + COUNT_OF(built_in_uses); row++)
        if (row->argument == index && starts_with(name->text, row->prefix))
            return row;
    return NULL;
}

bool built_in_pass(struct c_parser *parser, const struct token_text *name, unsigned index,
                   struct c_value argument)
{
    const struct built_in_use *row = find_use(name, index);

    if (row)
        flow_touch(&parser->flow, argument.node, row->uses,
                   row->uses ? argument.type->target : NULL);
    return row;
}

static const struct c_type *type_spelled(struct source_scan *scan, const char *text)
{
    return type_built_in(scan, scan_spell(scan, text, strcspn(text, "_")));
}

/* Notes what the function stores through a pointer, and returns what it loads. */
static struct number *access_memory(struct c_parser *parser, const struct c_call *call,
                                    const struct built_in_use *row)
{
    struct number_graph *graph = &parser->flow.numbers;
    const char *name = call->name->text;
    const struct c_value *pointer = &call->arguments[row->argument];
    const struct c_type *type = pointer->type->target;

    if (!type)
        type = type_spelled(parser->scan,
                            strstr(name, "imagef") || strstr(name, "imageh") ? "float" : "int");

    struct number *loaded = flow_load(&parser->flow, pointer->node, type);

    if (!(row->uses & (USE_WRITE | USE_ATOMIC)))
        return row->uses ? loaded : number_integer(graph);

    struct number *stored = row->stores == NO_ARGUMENT
                                ? number_new(graph, type, NUMBER_UNKNOWN | STORES_LOADED)
                                : call->arguments[row->stores].number;
    bool only_chooses = strstr(name, "_min") || strstr(name, "_max");

    if (row->operation && !only_chooses)
        stored = number_combine(graph, row->operation, loaded, stored);
    flow_store(&parser->flow, pointer->node, type, stored);
    return loaded;
}

static struct number *apply(struct number_graph *graph, char operation, const struct c_call *call,
                            size_t count)
{
    struct number *result = call->arguments[0].number;

    for (size_t i = 1; i < count; i++)
        result = number_combine(graph, operation, result, call->arguments[i].number);
    return result;
}

struct number *built_in_result(struct c_parser *parser, const struct c_call *call)
{
    struct number_graph *graph = &parser->flow.numbers;
    const struct token_text *name = call->name;
    struct number *first = call->arguments[0].number;

    for (unsigned i = 0; i < CALL_KEPT_ARGUMENTS; i++) {
        const struct built_in_use *row = call->arguments[i].node ? find_use(name, i) : NULL;

        if (row)
            return access_memory(parser, call, row);
    }
    if (starts_with(name->text, "as_"))
        return number_reinterpret(graph, first,
                                  type_spelled(parser->scan, name->text + strlen("as_")));
    if (starts_with(name->text, "convert_"))
        return number_convert(graph, first,
                              type_spelled(parser->scan, name->text + strlen("convert_")));
    if (starts_with(name->text, "get_") || starts_with(name->text, "is") ||
        spelled_among(name, " any all signbit ilogb mul24 mad24 abs "))
        return number_integer(graph);
    if (strstr(name->text, "group_") ||
        spelled_among(name, " shuffle fabs copysign floor ceil round rint trunc "))
        return first;
    /* A root is computed, and may be a NaN, but it is bounded as its argument is. */
    if (spelled_among(name, " sqrt native_sqrt half_sqrt "))
        return number_combine(graph, '+', first, NULL);
    if (spelled_among(name, " select shuffle2 "))
        return apply(graph, '?', call, 2);
    if (spelled_among(name, " min max fmin fmax clamp "))
        return apply(graph, '<', call, CALL_KEPT_ARGUMENTS);
    if (spelled_among(name, " mad fma dot cross "))
        return number_combine(graph, '+', apply(graph, '*', call, 2), call->arguments[2].number);
    if (spelled_among(name, " native_divide half_divide "))
        return apply(graph, '/', call, 2);
    if (spelled_among(name, " rsqrt native_rsqrt half_rsqrt native_recip half_recip "))
        return number_combine(graph, '/', NULL, first);

    const struct number *all = apply(graph, '?', call, CALL_KEPT_ARGUMENTS);
    bool is_small =
        spelled_among(name, " sin cos native_sin native_cos tanh atan atan2 erf sign step ");

    return number_new(graph, all ? type_innermost(all->type ? all->type : &unknown_c_type) : NULL,
                      (is_small ? STORES_COMPUTED | NUMBER_VARIES : NUMBER_UNKNOWN) |
                          (number_real(all) ? 0 : STORES_INTEGER));
}
