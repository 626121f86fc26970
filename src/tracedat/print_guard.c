// SPDX-License-Identifier: MIT
/* The function names in comments are those of libtraceevent 1.7's event-parse.c. */
#include "tracedat/print_guard.h"

#include "shared/base/affix.h"
#include "util/alloc.h"

#include <ctype.h>
#include <stdlib.h>

/* The end of a field, plus a 16-bit location, plus MAX_LENGTH 8-byte elements, fits the padding. */
#define MAX_FIELD_END (128 << 10)
#define MAX_LENGTH UINT16_MAX
#define MAX_DEPTH 1000
#define MAX_WIDTH_DIGITS 4
#define MAX_INSTRUCTION_BYTES 15

/* The only way to get a function's handler is to parse a call to it. No record has this id. */
#define CHECKS_FORMAT                        \
    "name: checks\nID: 65536\nformat:\n\n\n" \
    "print fmt: \"%d%d\", flyrec_check_divisor(1), flyrec_check_length(1)\n"

static __thread enum print_outcome outcome;

static unsigned long long check_divisor(struct trace_seq *out, unsigned long long *value)
{
    (void)out;
    if (!*value && outcome == PRINT_DONE)
        outcome = PRINT_SKIPPED;
    return *value ? *value : 1;
}

/* libtraceevent uses only the low 32 bits of a length, a width or an index. */
static unsigned long long check_length(struct trace_seq *out, unsigned long long *value)
{
    (void)out;
    if ((uint32_t)*value <= MAX_LENGTH)
        return *value;
    outcome = PRINT_DAMAGED;
    return 0;
}

bool print_guard_start(struct print_guard *guard, struct tep_handle *tep)
{
    char divisor[] = "flyrec_check_divisor", length[] = "flyrec_check_length";
    struct tep_event *event;

    if (tep_register_print_function(tep, check_divisor, TEP_FUNC_ARG_LONG, divisor,
                                    TEP_FUNC_ARG_LONG, TEP_FUNC_ARG_VOID) ||
        tep_register_print_function(tep, check_length, TEP_FUNC_ARG_LONG, length, TEP_FUNC_ARG_LONG,
                                    TEP_FUNC_ARG_VOID) ||
        tep_parse_format(tep, &event, CHECKS_FORMAT, strlen(CHECKS_FORMAT), "flyrec"))
        return false;
    guard->check_divisor = event->print_fmt.args->func.func;
    guard->check_length = event->print_fmt.args->next->func.func;
    return true;
}

void print_guard_free(struct print_guard *guard)
{
    map_free(&guard->risky_strings, free);
}

/*
 * Follows parse_args() through a printf format, and sets a bit in `stars` for each argument that a
 * `*` takes. False for a final backslash, a huge width, or a string that would be read as wide.
 */
static bool scan_conversions(const char *at, uint64_t *stars)
{
    *stars = 0;
    for (unsigned argument = 0; *(at += strcspn(at, "\\%")); at += *at != '\0') {
        bool is_wide = false;

        if (*at++ == '\\') {
            if (!*at)
                return false;
            continue;
        }
        for (; *at && strchr("#hlLzZ.-*0123456789", *at); at++) {
            if (strspn(at, "0123456789") > MAX_WIDTH_DIGITS || (*at == '*' && argument >= 64))
                return false;
            if (*at == '*')
                *stars |= 1ull << argument++;
            is_wide |= strchr("lLzZ", *at) != NULL;
        }
        if (*at == 's' && is_wide)
            return false;
        argument += *at && strchr("pduixXos", *at);
    }
    return true;
}

/* The operand's own node becomes the call, because other nodes point to it. Always true. */
static bool wrap(struct tep_print_arg *operand, struct tep_function_handler *check)
{
    uint64_t constant = operand->type == TEP_PRINT_ATOM ? strtoull(operand->atom.atom, NULL, 0) : 0;

    if (constant && constant <= MAX_LENGTH)
        return true;

    /* tep_free() frees it, so it must not come from util/alloc.h. */
    struct tep_print_arg *moved = malloc(sizeof *moved);

    if (!moved)
        out_of_memory();
    *moved = *operand;
    moved->next = NULL;
    operand->type = TEP_PRINT_FUNC;
    operand->func = (struct tep_print_arg_func){.func = check, .args = moved};
    return true;
}

struct tree_check {
    const struct print_guard *guard;
    struct guarded_event *guarded;
    bool takes_pointers; /* a function of one argument may be cfg80211's __le16_to_cpup() */
};

static bool check_node(const struct tree_check *check, struct tep_print_arg *node, unsigned depth);

static bool check_field(const struct tree_check *check, const char *name)
{
    struct guarded_event *guarded = check->guarded;
    const struct tep_format_field *field = tep_find_any_field(guarded->event, name);

    /* print_str_arg() takes a field of size 0 to be the rest of the record. */
    if (field && !field->size)
        guarded->min_record_size = (uint32_t)max_u64(guarded->min_record_size, field->offset);
    return field;
}

/* print_str_arg() reads the node of any other array as if it were a field's. */
static bool check_array(const struct tree_check *check, struct tep_print_arg *array,
                        struct tep_print_arg *length, unsigned depth)
{
    return check_node(check, array, depth) && check_node(check, length, depth) &&
           (array->type == TEP_PRINT_FIELD || array->type == TEP_PRINT_DYNAMIC_ARRAY ||
            array->type == TEP_PRINT_ATOM) &&
           wrap(length, check->guard->check_length);
}

static bool check_operator(const struct tree_check *check, struct tep_print_arg_op *op,
                           unsigned depth)
{
    if (!op->op || !check_node(check, op->left, depth) || !check_node(check, op->right, depth))
        return false;
    if (op->op[0] == '/' || op->op[0] == '%')
        return wrap(op->right, check->guard->check_divisor);
    if (op->op[0] == '[')
        return wrap(op->right, check->guard->check_length);
    return op->op[0] != '?' || op->right->type == TEP_PRINT_OP;
}

static bool points_into_record(const struct tep_print_arg *node)
{
    while (node->type == TEP_PRINT_TYPE && ends_with(node->typecast.type, "*"))
        node = node->typecast.item;
    return node->type == TEP_PRINT_DYNAMIC_ARRAY;
}

/*
 * Two of the plugins' functions dereference an argument. A handler's name is private, but
 * scsi_trace_parse_cdb() is the only one with three arguments.
 */
static bool check_call(const struct tree_check *check, struct tep_print_arg *first, unsigned depth)
{
    size_t count = 0;

    for (struct tep_print_arg *each = first; each; each = each->next, count++)
        if (!check_node(check, each, depth))
            return false;
    if (count == 3)
        return points_into_record(first->next);
    return count != 1 || !check->takes_pointers || points_into_record(first);
}

static bool check_node(const struct tree_check *check, struct tep_print_arg *node, unsigned depth)
{
    if (!node || ++depth > MAX_DEPTH)
        return false;
    switch (node->type) {
    case TEP_PRINT_ATOM:
        return node->atom.atom;
    case TEP_PRINT_FIELD:
        return check_field(check, node->field.name);
    case TEP_PRINT_FLAGS:
        return check_node(check, node->flags.field, depth);
    case TEP_PRINT_SYMBOL:
        return check_node(check, node->symbol.field, depth);
    case TEP_PRINT_TYPE:
        return check_node(check, node->typecast.item, depth);
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
        return check_array(check, node->hex.field, node->hex.size, depth);
    case TEP_PRINT_INT_ARRAY:
        return check_array(check, node->int_array.field, node->int_array.count, depth) &&
               check_node(check, node->int_array.el_size, depth);
    case TEP_PRINT_OP:
        return check_operator(check, &node->op, depth);
    case TEP_PRINT_FUNC:
        return check_call(check, node->func.args, depth);
    case TEP_PRINT_NULL:
    case TEP_PRINT_STRING:
    case TEP_PRINT_DYNAMIC_ARRAY:
        return true;
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        return node->dynarray.field && !(node->dynarray.field->flags & TEP_FIELD_IS_RELATIVE);
    default:
        /* TEP_PRINT_CPUMASK, which older headers lack, shares the node of TEP_PRINT_BITMASK. */
        return node->type <= TEP_PRINT_HEX_STR + 1 && check_field(check, node->bitmask.bitmask);
    }
}

static bool fields_are_bounded(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if (field->offset < 0 || field->size < 0 || field->size > MAX_FIELD_END - field->offset)
            return false;
    return true;
}

static bool is_same_place(const struct tep_format_field *a, const struct tep_format_field *b)
{
    return a->offset == b->offset && a->size == b->size;
}

/* libtraceevent reads all bprint events with the fields of the first one that it prints. */
static bool add_bprint(struct print_guard *guard, struct tep_event *event)
{
    const struct tep_format_field *format = tep_find_field(event, "fmt");
    const struct tep_format_field *arguments = tep_find_field(event, "buf");

    if (!format || !arguments || !tep_find_field(event, "ip"))
        return false;
    if (!guard->bprint_format) {
        guard->bprint_format = format;
        guard->bprint_arguments = arguments;
    }
    return is_same_place(format, guard->bprint_format) &&
           is_same_place(arguments, guard->bprint_arguments);
}

bool print_guard_add_event(struct print_guard *guard, struct tep_event *event, struct span text,
                           struct guarded_event *guarded)
{
    const char *dereferences = "__le16_to_cpup";
    struct tree_check check = {
        .guard = guard,
        .guarded = guarded,
        .takes_pointers = memmem(text.data, text.size, dereferences, strlen(dereferences)),
    };
    uint64_t stars;

    *guarded = (struct guarded_event){.event = event};
    /* The kvm plugin prints that many bytes into a static buffer. */
    if (strcmp(event->name, "kvm_emulate_insn") == 0)
        guarded->instruction_length = tep_find_field(event, "len");
    if (!fields_are_bounded(event->format.common_fields) ||
        !fields_are_bounded(event->format.fields))
        return false;
    if (event->flags & TEP_EVENT_FL_FAILED)
        return true;
    if (event->flags & TEP_EVENT_FL_ISBPRINT)
        return add_bprint(guard, event);
    if (!scan_conversions(event->print_fmt.format, &stars))
        return false;
    for (struct tep_print_arg *each = event->print_fmt.args; each; each = each->next, stars >>= 1)
        if (!check_node(&check, each, 0) || (stars & 1 && !wrap(each, guard->check_length)))
            return false;
    return true;
}

#define BPRINT_MODIFIERS "lLzZ#.0123456789"

void print_guard_add_string(struct print_guard *guard, uint64_t address, const char *string)
{
    const char *last = strrchr(string, '%');
    char *earlier = map_get(&guard->risky_strings, address);
    uint64_t stars;

    if (scan_conversions(string, &stars) && !strchr(string, '*') &&
        !(last && !last[1 + strspn(last + 1, BPRINT_MODIFIERS)]))
        return;
    /* Of two strings at one address libtraceevent may use either. A lone backslash never passes. */
    map_set(&guard->risky_strings, address,
            xstrdup(earlier && strcmp(earlier, string) != 0 ? "\\" : string));
    free(earlier);
}

/*
 * Follows make_bprint_args() through the packed arguments of a trace_printk(). Its grammar is not
 * that of parse_args(), so `stars` says which arguments will be taken for widths.
 */
static bool bprint_is_safe(const char *at, struct tep_handle *tep, const struct tep_record *record,
                           size_t offset)
{
    const char *data = record->data;
    uint64_t stars;

    if (!scan_conversions(at, &stars))
        return false;
    for (; offset < (size_t)record->size && (at = strchr(at, '%')); at++) {
        for (int longs = 0, is_star = true; is_star; stars >>= 1) {
            for (at++; *at && strchr(BPRINT_MODIFIERS, *at); at++)
                longs = *at == 'l' ? longs + 1 : *at == 'L' ? 2 : isalpha(*at) ? 1 : longs;
            if (!*at)
                return false;
            if (!strchr("*pduixXos", *at))
                break;

            bool is_string = *at == 's';

            is_star = *at == '*';
            longs = *at == 'p' ? 1 : longs;
            if (*at == 'p' && isalnum((unsigned char)at[1]) && !strchr("sSx", *++at))
                is_string =
                    (!strchr("fF", *at) || at[1] == 'w') && isprint((unsigned char)data[offset]);
            if (is_string) {
                offset += strlen(data + offset) + 1;
                continue;
            }

            int size = is_star || !longs ? 4
                       : longs == 1      ? tep_get_long_size(tep)
                       : longs == 2      ? 8
                                         : longs;

            offset = (offset + 3) & ~(size_t)3;
            if (offset > (size_t)record->size + MAX_LENGTH ||
                (stars & 1 && (uint32_t)tep_read_number(tep, data + offset, size) > MAX_LENGTH))
                return false;
            offset += (size_t)size;
        }
    }
    return true;
}

static uint64_t field_value(const struct tep_format_field *field, const struct tep_record *record)
{
    return tep_read_number(field->event->tep, (char *)record->data + field->offset, field->size);
}

enum print_outcome print_guarded(const struct print_guard *guard,
                                 const struct guarded_event *guarded, struct tep_record *record,
                                 struct trace_seq *out)
{
    struct tep_event *event = guarded->event;
    const char *risky =
        event->flags & TEP_EVENT_FL_ISBPRINT && !(event->flags & TEP_EVENT_FL_FAILED)
            ? map_get(&guard->risky_strings, field_value(guard->bprint_format, record))
            : NULL;

    /* A damaged `common_type` could lead libtraceevent to another event. */
    if (tep_find_event_by_record(event->tep, record) != event ||
        (uint32_t)record->size < guarded->min_record_size ||
        (guarded->instruction_length &&
         field_value(guarded->instruction_length, record) > MAX_INSTRUCTION_BYTES) ||
        (risky && !bprint_is_safe(risky, event->tep, record, guard->bprint_arguments->offset)))
        return PRINT_SKIPPED;
    outcome = PRINT_DONE;
    trace_seq_reset(out);
    tep_print_event(event->tep, out, record, "%s", TEP_PRINT_INFO);
    return outcome;
}
