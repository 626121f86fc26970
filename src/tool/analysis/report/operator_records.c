// SPDX-License-Identifier: MIT
/* The record of a framework's operator: one line with its arguments and its results. */
#include "tool/analysis/report/records.h"
#include "tool/format/values.h"

#include <inttypes.h>

#define ITEMS_SHOWN 3 /* of a list of tensors */
#define NUMBERS_SHOWN 8

static void add_tensor(struct text *out, const struct tensor_event *tensor)
{
    char text[TENSOR_TEXT_BYTES];
    struct tally tally;

    text_add_name(out, tensor_text(span_string(tensor->type), tensor->shape, text));
    for (size_t i = 0; tensor_next_tally(tensor, &i, &tally);)
        text_printf(out, " %" PRIu64 " %s", tally.count,
                    tally.class == VALUE_LARGE ? "large"
                                               : nonfinite_name(tally.scalar, tally.bits));
    if (tensor->flags & TENSOR_HASHED)
        text_printf(out, " hash %016" PRIx64, tensor->digest);
}

static void add_operand(struct text *out, const char *name, const struct tensor_event *tensor)
{
    text_add_name(out, name);
    text_add(out, "=<");
    if (!(tensor->flags & TENSOR_BY_VALUE))
        add_tensor(out, tensor);
    else if (tensor->result == SNAPSHOT_REDACTED)
        text_add(out, "redacted");
    else if (tensor_is_text(tensor))
        text_add_name(out, span_string(tensor->value));
    else
        render_elements(out, (struct element){.scalar = tensor->scalar, .lanes = 1, .stride = 1},
                        tensor->value, tensor->value.size, NUMBERS_SHOWN);
    text_add_char(out, '>');
}

/* `separator` comes before the first. */
static void add_operands(struct text *out, const struct operator_call *call, enum moment when,
                         const char *separator)
{
    for (size_t i = 0; i < call->count; i++) {
        const struct tensor_event *tensor = &call->operands[i].at[when == MOMENT_AFTER];

        if (!tensor->when || tensor->item > ITEMS_SHOWN + 1)
            continue;
        text_add(out, separator);
        separator = ", ";
        if (tensor->item > ITEMS_SHOWN)
            text_add(out, "...");
        else
            add_operand(out, call->operands[i].name, tensor);
    }
}

void list_operator(struct listing *listing, const struct operation *operation)
{
    struct operator_call *call = &listing->operator_call;
    struct text *out = out_of(listing);
    bool is_defined = operator_call_read(call, listing->display.catalog, operation);

    begin_record(listing, &operation->parts->event);
    printer_colour(listing->printer, COLOUR_KERNEL);
    render_numbered(out, call->event.number, span_string(call->event.kernel));
    printer_colour(listing->printer, COLOUR_NONE);
    text_add_char(out, '(');
    if (!listing->options.names_only)
        add_operands(out, call, MOMENT_BEFORE, "");
    text_add_char(out, ')');
    if (!listing->options.names_only)
        add_operands(out, call, MOMENT_AFTER, " -> ");
    if (call->has_raised)
        add_coloured(listing, COLOUR_ERROR, "; it raised an exception");
    else if (is_defined && !call->has_ended)
        add_coloured(listing, COLOUR_WARNING,
                     operation->doubtful ? "; unfinished, or its end was lost" : "; unfinished");
    if (is_defined && call->forward) {
        text_add(out, " in the backward pass of ");
        text_add_name(out, call->forward);
    }
    end_record_at(listing, &operation->parts->event, call->event.site);
}
