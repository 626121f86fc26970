// SPDX-License-Identifier: MIT
#include "tool/cli/commands.h"
#include "tool/cli/help.h"
#include "tool/cli/topics.h"

/* Escapes text for roff, so that no line is read as a macro and commands can be pasted. */
static void add_roff(struct text *roff, const char *plain)
{
    for (const char *c = plain; *c; c++) {
        if (*c == '.' && roff->data[roff->length - 1] == '\n')
            text_add(roff, "\\&");
        if (*c == '-')
            text_add(roff, "\\-");
        else if (*c == '\\')
            text_add(roff, "\\e");
        else if (*c == '\'')
            text_add(roff, "\\(aq");
        else
            text_add_char(roff, *c);
    }
}

/* Appends `around`, which is roff with one %s, with the escaped `plain` in place of the %s. */
static void add_within(struct text *roff, const char *around, const char *plain)
{
    const char *place = strstr(around, "%s");

    text_add_bytes(roff, around, (size_t)(place - around));
    add_roff(roff, plain);
    text_add(roff, place + 2);
}

static void write_options(const struct command *command, struct text *roff)
{
    for (struct topic_cursor cursor = {.command = command}; topic_next_option(&cursor);) {
        const struct option_row *row = cursor.option.row;

        if (cursor.heading && strcmp(cursor.heading, "Options") != 0)
            text_printf(roff, ".SS %s\n", cursor.heading);
        text_add(roff, ".TP\n");
        if (row->letter)
            text_printf(roff, "\\fB\\-%c\\fR, ", row->letter);
        add_within(roff, "\\fB\\-\\-%s\\fR", row->name);
        if (row->value)
            add_within(roff, row->implied ? "[=\\fI%s\\fR]" : " \\fI%s\\fR", row->value);
        add_within(roff, "\n%s\n", row->help);
    }
}

static void write_overview(struct text *roff)
{
    text_add(roff, ".TH FLYREC 1 \"\" \"flyrec " FLYREC_VERSION "\"\n.nh\n.ad l\n"
                   ".SH NAME\nflyrec \\- " HELP_SUMMARY "\n.SH SYNOPSIS\n"
                   "\\fBflyrec\\fR [\\fBtrace\\fR] [OPTIONS] [\\-\\-] PROGRAM...\n.br\n"
                   "\\fBflyrec\\fR COMMAND [OPTIONS] ...\n.SH DESCRIPTION\n"
                   "flyrec shows each launch of an OpenCL or CUDA program with its values and its\n"
                   "time on the device, keeps every event through a crash, and replays one launch\n"
                   "as a test. Its traces are trace.dat files.\n.SH COMMANDS\n");
    for (const struct command *const *each = commands; *each; each++) {
        text_printf(roff, ".TP\n.BR flyrec\\-%s (1)\n", (*each)->name);
        add_within(roff, "%s\n", (*each)->purpose);
    }
    text_add(roff, ".SH EXIT STATUS\n"
                   "A command that runs a program passes on its status, or its fatal signal. 125\n"
                   "means that flyrec failed, 126 that the program cannot be run, and 127 that it\n"
                   "was not found. Elsewhere 1 is a finding, and 2 is bad usage or bad input.\n"
                   ".SH ENVIRONMENT\n.TP\n.B FLYREC_DIR\nthe folder for arenas, in shared memory\n"
                   ".TP\n.BR FLYREC_PAGER \", \" PAGER \", \" NO_COLOR\nfor output to a terminal\n"
                   ".PP\nOptions that reach into the program have variables too; see\n"
                   ".BR flyrec\\-env (1).\n");
}

void help_write_manual(const struct command *command, struct text *roff)
{
    if (!command) {
        write_overview(roff);
        command = &trace_command;
    } else {
        text_printf(roff, ".TH FLYREC\\-%s 1 \"\" \"flyrec " FLYREC_VERSION "\"\n.nh\n.ad l\n",
                    command->name);
        text_printf(roff, ".SH NAME\nflyrec\\-%s \\- ", command->name);
        add_roff(roff, command->purpose);
        text_printf(roff, "\n.SH SYNOPSIS\n\\fBflyrec %s\\fR [OPTIONS] ", command->name);
        add_roff(roff, command->operands);
        add_within(roff, "\n.SH DESCRIPTION\n%s\n.SH OPTIONS\n", command->details);
        write_options(command, roff);
    }
    add_within(roff, ".SH EXAMPLES\n.EX\n%s.EE\n", command->examples);
    text_add(roff,
             ".SH SEE ALSO\n.BR flyrec (1),\n.BR flyrec\\-config (5),\n.BR libflyrec (3),\n"
             ".BR libflyrec\\-tracedat (3),\n.BR flyrec\\-device (3),\n.BR flyrec\\-command (3),\n"
             ".BR trace\\-cmd (1),\n.BR kernelshark (1)\n"
             ".PP\nThe whole manual is in share/doc/flyrec, beside these pages.\n");
}
