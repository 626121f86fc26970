// SPDX-License-Identifier: MIT
#include "tracedat/kernel_plan.h"

#include "tracedat/cursor.h"
#include "util/alloc.h"

#include <ctype.h>
#include <stdlib.h>
#include <traceevent/event-parse.h>

#define MAX_WIDTH 64

enum step_kind {
    STEP_END,
    STEP_SIGNED,
    STEP_UNSIGNED,
    STEP_HEX,
    STEP_POINTER,
    STEP_SYMBOLIC, /* __print_symbolic() */
    STEP_STRING,
    STEP_LOCATED, /* __get_str() */
};

struct symbolic_name {
    uint64_t value;
    struct span name;
};

/* Literal text, followed by one conversion. */
struct print_step {
    struct span text;
    enum step_kind kind;
    uint32_t offset, size;
    uint32_t base;  /* what a __rel_loc offset counts from; otherwise 0 */
    uint64_t mask;  /* of the bits that casts leave */
    unsigned spare; /* 64 minus the conversion's width in bits */
    unsigned width;
    char padding;
    struct symbolic_name *symbols;
    size_t symbol_count;
};

struct kernel_plan {
    bool big_endian;
    size_t least_size; /* of a record */
    struct print_step *steps;
    size_t count;
};

static const struct tep_format_field *plan_field(struct print_step *step, struct tep_event *event,
                                                 const char *name)
{
    const struct tep_format_field *field = tep_find_any_field(event, name);

    if (!field || field->offset < 0 || field->size <= 0)
        return NULL;
    step->offset = (uint32_t)field->offset;
    step->size = (uint32_t)field->size;
    return field;
}

/* 0 for a type that is not known. libtraceevent never extends a sign. */
static uint64_t mask_of(const char *type)
{
    static const struct {
        const char *type;
        unsigned bits;
    } casts[] = {
        {"unsigned long long", 64},
        {"long long", 64},
        {"unsigned long", 64},
        {"long", 64},
        {"void *", 64},
        {"u64", 64},
        {"s64", 64},
        {"u32", 32},
        {"unsigned int", 32},
        {"int", 32},
        {"u16", 16},
        {"u8", 8},
    };

    for (size_t i = 0; i < COUNT_OF(casts); i++)
        if (strcmp(type, casts[i].type) == 0)
            return UINT64_MAX >> (64 - casts[i].bits);
    return 0;
}

static bool plan_number(struct print_step *step, struct tep_event *event,
                        const struct tep_print_arg *argument)
{
    for (step->mask = UINT64_MAX; argument->type == TEP_PRINT_TYPE;
         argument = argument->typecast.item)
        step->mask &= mask_of(argument->typecast.type);
    return step->mask && argument->type == TEP_PRINT_FIELD &&
           plan_field(step, event, argument->field.name) && is_number_size(step->size);
}

static bool plan_symbols(struct print_step *step, const struct tep_print_flag_sym *symbol)
{
    for (; symbol && isdigit((unsigned char)symbol->value[0]); symbol = symbol->next)
        *APPEND(step->symbols, step->symbol_count) = (struct symbolic_name){
            strtoull(symbol->value, NULL, 0), {symbol->str, strlen(symbol->str)}};
    return !symbol;
}

static bool plan_string(struct print_step *step, struct tep_event *event,
                        const struct tep_print_arg *argument)
{
    const struct tep_format_field *field;

    switch (argument->type) {
    case TEP_PRINT_SYMBOL:
        step->kind = STEP_SYMBOLIC;
        return plan_number(step, event, argument->symbol.field) &&
               plan_symbols(step, argument->symbol.symbols);
    case TEP_PRINT_FIELD:
        step->kind = STEP_STRING;
        field = plan_field(step, event, argument->field.name);
        return field && field->flags & TEP_FIELD_IS_ARRAY;
    case TEP_PRINT_STRING:
        step->kind = STEP_LOCATED;
        field = plan_field(step, event, argument->string.string);
        step->base = field && field->flags & TEP_FIELD_IS_RELATIVE ? step->offset + step->size : 0;
        return field && step->size == 4;
    default:
        return false;
    }
}

/* `at` points just after a %. Returns what follows the conversion, or NULL if it is not simple. */
static const char *plan_conversion(struct print_step *step, struct tep_event *event,
                                   const struct tep_print_arg *argument, const char *at)
{
    if (*at == 's')
        return plan_string(step, event, argument) ? at + 1 : NULL;
    if (!plan_number(step, event, argument))
        return NULL;
    if (*at == 'p') {
        step->kind = STEP_POINTER;
        return isalnum((unsigned char)at[1]) ? NULL : at + 1;
    }
    step->padding = *at == '0' ? *at++ : ' ';
    for (int digits = 0; digits < 2 && isdigit((unsigned char)*at); digits++)
        step->width = step->width * 10 + (unsigned)(*at++ - '0');

    size_t letters = !*at || !strchr("hlLz", *at) ? 0 : 1 + (strchr("hl", *at) && at[1] == *at);

    step->spare = !letters ? 32 : *at != 'h' ? 0 : letters == 1 ? 48 : 56;
    at += letters;
    step->kind = *at == 'x' ? STEP_HEX : *at == 'u' ? STEP_UNSIGNED : STEP_SIGNED;
    return *at && strchr("diux", *at) && step->width <= MAX_WIDTH ? at + 1 : NULL;
}

struct kernel_plan *kernel_plan_make(struct tep_event *event)
{
    const struct tep_print_arg *argument = event->print_fmt.args;
    const char *at = event->print_fmt.format;

    if (event->handler || event->flags || !at || strchr(at, '\\') || sizeof(long) != 8)
        return NULL;

    struct kernel_plan *plan = xzalloc(sizeof *plan);

    plan->big_endian = tep_is_file_bigendian(event->tep);
    for (;; argument = argument->next) {
        struct print_step *step = APPEND(plan->steps, plan->count);

        *step = (struct print_step){.text = {at, strcspn(at, "%")}};
        at += step->text.size;
        if (!*at)
            return plan;
        if (!argument || !(at = plan_conversion(step, event, argument, at + 1)))
            break;
        plan->least_size = max_u64(plan->least_size, (uint64_t)step->offset + step->size);
    }
    kernel_plan_free(plan);
    return NULL;
}

void kernel_plan_free(struct kernel_plan *plan)
{
    for (size_t i = 0; plan && i < plan->count; i++)
        free(plan->steps[i].symbols);
    free(plan ? plan->steps : NULL);
    free(plan);
}

/* Pads the number that begins at `start` to the step's width. Zeros go after the sign. */
static void pad(struct text *out, size_t start, const struct print_step *step)
{
    size_t missing = step->width - (out->length - start);

    start += step->padding == '0' && out->data[start] == '-';
    text_extend(out, missing);
    memmove(out->data + start + missing, out->data + start, out->length - missing - start);
    memset(out->data + start, step->padding, missing);
}

static void write_integer(struct text *out, const struct print_step *step, uint64_t number)
{
    uint64_t high = number << step->spare;
    size_t start = out->length;

    if (step->kind == STEP_SIGNED)
        text_add_signed(out, (int64_t)high >> step->spare);
    else if (step->kind == STEP_UNSIGNED)
        text_add_unsigned(out, high >> step->spare);
    else
        text_add_hex_number(out, high >> step->spare);
    if (out->length - start < step->width)
        pad(out, start, step);
}

static void write_number(struct text *out, const struct print_step *step, uint64_t number)
{
    for (size_t i = 0; i < step->symbol_count; i++) {
        if (step->symbols[i].value == number) {
            text_add_bytes(out, step->symbols[i].name.data, step->symbols[i].name.size);
            return;
        }
    }
    if (step->kind < STEP_POINTER) {
        write_integer(out, step, number);
    } else if (step->kind == STEP_POINTER && !number) {
        text_add(out, "(nil)");
    } else {
        text_add(out, "0x");
        text_add_hex_number(out, number);
    }
}

static void write_string(struct text *out, const char *string, size_t most)
{
    text_add_bytes(out, string, strnlen(string, most));
}

bool kernel_plan_write(const struct kernel_plan *plan, struct text *out, struct span record)
{
    const char *bytes = record.data;
    size_t start = out->length;

    if (record.size < plan->least_size)
        return false;
    for (const struct print_step *step = plan->steps;; step++) {
        text_add_bytes(out, step->text.data, step->text.size);
        if (step->kind == STEP_END)
            return true;
        if (step->kind == STEP_STRING) {
            write_string(out, bytes + step->offset, step->size);
            continue;
        }

        uint64_t number = load_ordered(bytes + step->offset, step->size, plan->big_endian);
        size_t place = step->base + (number & 0xffff);

        if (step->kind != STEP_LOCATED) {
            write_number(out, step, number & step->mask);
        } else if (place + (number >> 16) > record.size) {
            out->length = start;
            return false;
        } else if (number >> 16) {
            /* libtraceevent prints up to a NUL, and ignores the stored length. */
            write_string(out, bytes + place, record.size - place);
        }
    }
}
