// SPDX-License-Identifier: MIT
#include "shared/code/kernels/facts.h"

#include "shared/code/kernels/parser.h"
#include "shared/code/kernels/preprocessor.h"
#include "shared/events/parameters.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PASSES 64
#define MAX_STEPS 10000000 /* about one for each token at each stage */

/* Its strings are interned, so equal ones have one address. "" is unknown. */
struct scanned_parameter {
    const char *name, *element, *layout;
    const char *cast, *cast_layout; /* NULL while no pass has used the parameter */
    unsigned uses;
    struct parameter_habits habits;
    struct stores stores;
};

/* What holds of a kernel in all passes so far. */
struct scanned_kernel {
    const char *name;
    unsigned passes;
    bool varies; /* the passes disagree about which parameters it has */
    struct scanned_kernel *next;
    size_t count;
    struct scanned_parameter parameters[];
};

/* On the heap, so that it keeps its contents over the longjmp. */
struct facts_reader {
    struct source_scan scan;
    struct preprocessor preprocessor;
    struct scanned_kernel *kernels;
    unsigned passes;  /* without those that met an #error */
    bool is_whole;    /* no pass has skipped a declaration */
    char *parameters; /* of the kernel that is being written */
    char *text;
    size_t size;
    FILE *out;
};

static const char *intern(struct source_scan *scan, const char *text)
{
    return scan_spell(scan, text, strlen(text))->text;
}

static bool is_byte(const struct c_type *type)
{
    return type->kind == C_ELEMENT && type->element.scalar <= SCALAR_U8;
}

static void describe_cast(struct source_scan *scan, const struct flow_node *node,
                          struct scanned_parameter *to)
{
    const struct c_type *type = node->uses & USE_ESCAPED ? &unknown_c_type : node->used_as;
    char name[ELEMENT_NAME_BYTES];

    if (!type)
        return;

    struct element scalar = {.scalar = type->element.scalar, .lanes = 1, .stride = 1};

    to->cast_layout = intern(scan, type_layout_text(scan, type));
    to->cast = intern(scan, is_byte(type)      ? CAST_PLAIN_BYTES
                            : *to->cast_layout ? CAST_STRUCT
                                               : element_name(scalar, name));
}

static struct parameter_habits habits_of(const struct use_order *order)
{
    static const enum read_condition conditions[CHANCE_SURE + 1] = {
        [CHANCE_BY_DATA] = READS_IF_DATA, [CHANCE_BY_ARGUMENT] = READS_IF_ARGUMENT};
    unsigned doubts = use_order_doubts(order);

    return (struct parameter_habits){.first_read = !order->first_reads      ? FIRST_READ_NONE
                                                   : doubts & GUARD_OBSCURE ? FIRST_READ_PERHAPS
                                                   : doubts & GUARD_OPTION  ? FIRST_READ_IF_USED
                                                                            : FIRST_READ_SURELY,
                                     .reads_if = conditions[order->likeliest_read],
                                     .surely_writes = order->surely_writes};
}

static struct scanned_parameter describe(struct source_scan *scan, const struct c_parameter *of)
{
    bool is_pointer = of->type->kind == C_POINTER;
    const struct c_type *type = type_innermost(is_pointer ? of->type->target : of->type);
    char name[ELEMENT_NAME_BYTES];
    struct scanned_parameter parameter = {.name = intern(scan, of->name ? of->name->text : ""),
                                          .element =
                                              intern(scan, element_name(type->element, name)),
                                          .layout = intern(scan, type_layout_text(scan, type)),
                                          .uses = of->node ? of->node->uses : USE_ESCAPED};

    if (of->node) {
        parameter.habits = habits_of(&of->node->order);
        parameter.stores = of->node->stored.holds;
        parameter.stores.traits &= NUMBER_VARIES - 1;
        parameter.stores.traits |= (uint16_t)stores_trait_of(type_real(of->node->used_as));
    }
    if (is_pointer && (type->kind == C_VOID || (is_byte(type) && type->element.lanes == 1)))
        describe_cast(scan, of->node, &parameter);
    else
        parameter.cast = parameter.cast_layout = intern(scan, "");
    return parameter;
}

static void merge(struct source_scan *scan, struct scanned_parameter *to,
                  struct scanned_parameter from)
{
    const char *unknown = intern(scan, "");

    to->uses |= from.uses;
    to->habits.surely_writes &= from.habits.surely_writes;
    if (to->habits.first_read != from.habits.first_read)
        to->habits.first_read = FIRST_READ_PERHAPS;
    if (to->habits.reads_if != from.habits.reads_if)
        to->habits.reads_if = READS_IF_DATA;
    to->stores = stores_join(to->stores, from.stores);
    to->element = to->element == from.element ? to->element : unknown;
    to->layout = to->layout == from.layout ? to->layout : unknown;
    if (!to->cast) {
        to->cast = from.cast;
        to->cast_layout = from.cast_layout;
    } else if (from.cast && (to->cast != from.cast || to->cast_layout != from.cast_layout)) {
        to->cast = to->cast_layout = unknown;
    }
}

static void add_kernel(struct facts_reader *reader, const struct c_kernel *parsed)
{
    struct source_scan *scan = &reader->scan;
    struct scanned_kernel *kernel = parsed->name->kernel;
    size_t count = 0, index = 0;

    for (const struct c_parameter *each = parsed->parameters; each; each = each->next)
        count++;
    if (!kernel) {
        kernel = parsed->name->kernel = scan_allocate(
            scan, &scan->lasting, sizeof *kernel + count * sizeof *kernel->parameters);
        *kernel = (struct scanned_kernel){
            .name = parsed->name->text, .next = reader->kernels, .count = count};
        reader->kernels = kernel;
    }
    kernel->varies |= kernel->count != count;
    for (const struct c_parameter *each = parsed->parameters; each && !kernel->varies;
         each = each->next, index++) {
        struct scanned_parameter parameter = describe(scan, each);

        if (kernel->passes)
            merge(scan, &kernel->parameters[index], parameter);
        else
            kernel->parameters[index] = parameter;
        kernel->varies = kernel->parameters[index].name != parameter.name;
    }
    kernel->passes++;
}

static void make_pass(struct facts_reader *reader)
{
    struct lexemes tokens;
    bool is_whole;

    scan_start_pass(&reader->scan);
    if (!preprocess(&reader->preprocessor, &tokens))
        return;
    for (const struct c_kernel *kernel = parse_program(&reader->scan, tokens, &is_whole); kernel;
         kernel = kernel->next)
        add_kernel(reader, kernel);
    reader->is_whole &= is_whole;
    reader->passes++;
}

static enum parameter_access access_of(unsigned uses)
{
    return uses & (USE_ESCAPED | USE_MUDDLED) ? ACCESS_UNKNOWN
           : uses == 0                        ? ACCESS_NONE
           : uses == USE_READ                 ? ACCESS_READ
           : uses == USE_WRITE                ? ACCESS_WRITE
           : uses == USE_ATOMIC               ? ACCESS_ATOMIC
                                              : ACCESS_READ_WRITE;
}

static void write_kernel(struct facts_reader *reader, const struct scanned_kernel *kernel)
{
    for (size_t i = 0; i < kernel->count; i++) {
        const struct scanned_parameter *each = &kernel->parameters[i];
        struct parameter_parts parts = {.role = ROLE_UNKNOWN,
                                        .access = access_of(each->uses),
                                        .habits = each->habits,
                                        .element = each->element,
                                        .name = each->name,
                                        .cast = each->cast ? each->cast : CAST_PLAIN_BYTES,
                                        .layout = each->cast && *each->cast ? each->cast_layout
                                                                            : each->layout};

        parts.stores = each->stores;
        if (!(each->uses & USE_ESCAPED) && (each->uses & (USE_WRITE | USE_ATOMIC)))
            parts.stores.traits |= STORES_KNOWN;
        if (i == 0)
            fprintf(reader->out, "\n%s\t", kernel->name);
        if (!parameters_append(&reader->parameters, &parts))
            scan_abandon(&reader->scan);
        scan_spend(&reader->scan, strlen(reader->parameters));
        fputs(reader->parameters, reader->out);
        *reader->parameters = '\0';
    }
}

/* Returns false if the scan was abandoned. */
static bool read_all(struct facts_reader *reader)
{
    if (setjmp(reader->scan.abandon))
        return false;
    make_pass(reader);
    for (unsigned passes = 1; preprocessor_assume_next(&reader->preprocessor); passes++) {
        if (passes == MAX_PASSES)
            return false;
        make_pass(reader);
    }
    /* A kernel that some pass lacks may have been in a declaration that the pass skipped. */
    for (const struct scanned_kernel *kernel = reader->kernels; kernel; kernel = kernel->next)
        if (!kernel->varies && (reader->is_whole || kernel->passes == reader->passes))
            write_kernel(reader, kernel);
    return !ferror(reader->out);
}

char *kernel_facts_read(const struct compilation *compilation)
{
    struct facts_reader *reader = compilation->source ? calloc(1, sizeof *reader) : NULL;

    if (!reader || !(reader->out = open_memstream(&reader->text, &reader->size))) {
        free(reader);
        return NULL;
    }
    reader->scan.budget = MAX_STEPS;
    reader->scan.first_frame = (uintptr_t)__builtin_frame_address(0);
    reader->preprocessor.scan = &reader->scan;
    reader->preprocessor.compilation = compilation;
    reader->is_whole = true;

    bool is_read = read_all(reader);

    is_read &= fclose(reader->out) == 0 && reader->size;

    char *text = is_read ? reader->text : NULL;

    if (!is_read)
        free(reader->text);
    free(reader->parameters);
    preprocessor_free(&reader->preprocessor);
    scan_release(&reader->scan);
    free(reader);
    return text;
}

char *kernel_facts_find(const char *facts, const char *kernel)
{
    size_t length = strlen(kernel);

    for (const char *at = facts; at && (at = strchr(at, '\n')); at++)
        if (strncmp(at + 1, kernel, length) == 0 && at[1 + length] == '\t')
            return strndup(at + 2 + length, strcspn(at + 2 + length, "\n"));
    return NULL;
}
