// SPDX-License-Identifier: MIT
/* The first difference between two runs, as text or as JSON. */
#include "tool/analysis/diff/difference.h"
#include "tool/format/launch.h"
#include "tool/format/values.h"
#include "tool/output/json.h"

#include <inttypes.h>

static const char *const kind_names[] = {
    [DIFFERS_IN_PRESENCE] = "presence", [DIFFERS_IN_NAME] = "name",
    [DIFFERS_IN_GEOMETRY] = "geometry", [DIFFERS_IN_ARGUMENT] = "argument",
    [DIFFERS_IN_INPUT] = "input",       [DIFFERS_IN_END] = "end",
    [DIFFERS_IN_OUTPUT] = "output",
};

static const char *const verdicts[] = {
    [DIFFERS_IN_PRESENCE] = "Only one run has this launch.",
    [DIFFERS_IN_NAME] = "The host launched another kernel here.",
    [DIFFERS_IN_GEOMETRY] = "The host launched it with other sizes.",
    [DIFFERS_IN_ARGUMENT] = "The kernel was fed other data: the host set another argument.",
    [DIFFERS_IN_INPUT] = "The kernel was fed other data: look at what wrote this buffer last.",
    [DIFFERS_IN_END] = "It had the same arguments and inputs, and ended in only one run.",
    [DIFFERS_IN_OUTPUT] = "It had the same arguments and inputs, so this kernel is at fault.",
};

/* The launch to name in the answer: that of the second run, which is the one under suspicion. */
static const struct run_launch *subject_of(const struct difference *difference)
{
    return difference->launches[difference->launches[1] != NULL];
}

static const char *argument_name(const struct difference *difference, size_t index)
{
    return index == WHOLE_LAUNCH ? NULL : subject_of(difference)->arguments[index].name;
}

static bool is_after(const struct difference *difference)
{
    return difference->kind >= DIFFERS_IN_END;
}

/* A writable buffer is usually unwritten before the launch, so only const inputs raise doubt. */
static bool has_doubtful_input(const struct difference *difference)
{
    return is_after(difference) && difference->doubtful_input != WHOLE_LAUNCH &&
           !subject_of(difference)->arguments[difference->doubtful_input].writable;
}

static void add_value(struct text *out, const struct run_argument *argument)
{
    if (argument->kind == ARGUMENT_BYTES) {
        render_elements(out, argument->element, argument->value, argument->value.size, 64);
        return;
    }
    text_add(out, argument->kind == ARGUMENT_NULL       ? "NULL"
                  : argument->kind == ARGUMENT_UNSET    ? "unset"
                  : argument->kind == ARGUMENT_RELEASED ? "released"
                  : argument->kind == ARGUMENT_POINTER  ? "a pointer"
                                                        : "");
    text_add_name(out, span_string(argument->value));
    if (argument->bytes)
        text_printf(out, "%s%" PRIu64 " bytes", argument->value.size ? ", " : "", argument->bytes);
    if (argument->offset)
        text_printf(out, " from offset %" PRIu64, argument->offset);
}

static void add_side(struct text *out, const struct difference *difference, size_t side)
{
    const struct run_launch *launch = difference->launches[side];
    if (!launch) {
        text_add(out, "no more launches");
        return;
    }
    render_numbered(out, launch->number, launch->kernel);
    render_grid(out, &launch->grid);
    if (difference->kind == DIFFERS_IN_END)
        text_add(out, launch->finished ? " ended" : " failed, or never ended");
    if (difference->kind == DIFFERS_IN_ARGUMENT && difference->argument == WHOLE_LAUNCH)
        text_printf(out, " with %zu arguments", launch->count);
    if (difference->argument == WHOLE_LAUNCH)
        return;

    const struct run_argument *argument = &launch->arguments[difference->argument];

    text_add_char(out, ' ');
    text_add_name(out, argument->name);
    if (difference->kind == DIFFERS_IN_ARGUMENT) {
        text_add(out, "=<");
        add_value(out, argument);
        text_add_char(out, '>');
        if (difference->shares_with[side] != WHOLE_LAUNCH) {
            const struct run_argument *other = &launch->arguments[difference->shares_with[side]];

            text_add(out, " shares memory with ");
            text_add_name(out, other->name);
            text_printf(out, ", %+" PRId64 " bytes",
                        (int64_t)(argument->view_offset - other->view_offset));
        }
    } else if (!difference->mismatch.count) {
        text_printf(out, " has hash %016" PRIx64, argument->at[is_after(difference)].digest);
    }
}

static void add_line(struct text *out, const char *sentence)
{
    text_printf(out, "%s\n", sentence);
}

static void add_detail(struct text *out, const struct difference *difference,
                       char *const names[static 2])
{
    const struct run_launch *const *launches = difference->launches;
    const char *input = argument_name(difference, difference->doubtful_input);

    for (int i = 0; i < 2; i++) {
        text_add(out, "    ");
        text_add_name(out, names[i]);
        text_add(out, ": ");
        add_side(out, difference, i);
        text_add_char(out, '\n');
    }
    if (difference->kind >= DIFFERS_IN_INPUT && difference->mismatch.count) {
        text_add(out, "    ");
        render_mismatch(out, argument_name(difference, difference->argument), &difference->mismatch,
                        "first run", "second run");
        text_add_char(out, '\n');
    }
    add_line(out, has_doubtful_input(difference)
                      ? "Either this kernel is at fault, or it was fed other data."
                      : verdicts[difference->kind]);
    if (is_after(difference) && subject_of(difference)->may_reach_further)
        add_line(
            out,
            "An input holds pointers, though, and what they lead to may not have been compared.");
    if (is_after(difference) && launches[0]->program != launches[1]->program)
        add_line(out, "The two runs built it from different code.");
    if (is_after(difference) && input) {
        text_add(out, "If it reads what was never written in ");
        text_add_name(out, input);
        add_line(out, ", that is the cause: there the runs may differ.");
    }
    if (difference->incomplete)
        add_line(out, "This is uncertain: a part of one run is missing.");
    else if (difference->uncertain)
        add_line(out, difference->kind == DIFFERS_IN_ARGUMENT
                          ? "This is uncertain: the bytes that differ may be a struct's padding."
                          : "This is uncertain: the buffer is not known to be fully written.");
}

void difference_print(struct printer *printer, const struct difference *difference,
                      char *const names[static 2])
{
    struct text *out = &printer->text;

    if (difference->kind == DIFFERS_NOT) {
        text_printf(out, "no difference in %" PRIu64 " launch%s\n", difference->matched,
                    difference->matched == 1 ? "" : "es");
    } else {
        const char *argument = argument_name(difference, difference->argument);

        printer_colour(printer, COLOUR_ERROR);
        text_add(out, "first difference: ");
        printer_colour(printer, COLOUR_NONE);
        render_numbered(out, subject_of(difference)->number, subject_of(difference)->kernel);
        text_add(out, argument ? ", argument " : "");
        text_add_name(out, argument ? argument : "");
        text_printf(out, ", %s the launch\n", is_after(difference) ? "after" : "before");
        add_detail(out, difference, names);
    }
    render_caveats(out, "uncertain", &difference->doubts);
}

void difference_print_json(struct printer *printer, const struct difference *difference,
                           char *const names[static 2])
{
    struct text *out = &printer->text, detail = {0};

    json_open(out, NULL, '{');
    if (difference->kind == DIFFERS_NOT) {
        json_string(out, "first", NULL);
    } else {
        add_detail(&detail, difference, names);
        json_open(out, "first", '{');
        json_string(out, "kernel", subject_of(difference)->kernel);
        json_unsigned(out, "launch", subject_of(difference)->number);
        json_string(out, "argument", argument_name(difference, difference->argument));
        json_string(out, "when", is_after(difference) ? "after" : "before");
        json_string(out, "what", kind_names[difference->kind]);
        json_bool(out, "certain",
                  !difference->uncertain && !difference->incomplete &&
                      !has_doubtful_input(difference));
        json_string(out, "detail", text_string(&detail));
        text_add_char(out, '}');
    }
    json_unsigned(out, "matched", difference->matched);
    caveats_add_json(out, "uncertain", &difference->doubts);
    text_add(out, "}\n");
    text_free(&detail);
}
