// SPDX-License-Identifier: MIT
/* Help, manual pages and shell completion, all made from the tables of commands and options. */
#pragma once

#include "tool/options/command.h"
#include "util/text.h"

#define HELP_SUMMARY "strace and a flight recorder for accelerator programs"

/* What flyrec prints when it is given no words: one screen for a new user. */
void help_introduce(struct text *out);

/*
 * If `command` is NULL, these two give the overview of all commands. help_describe() fills the
 * width of standard output, or 80 columns if that is no terminal.
 */
void help_describe(const struct command *command, struct text *out);
void help_write_manual(const struct command *command, struct text *roff);

/*
 * Completes a command line for the shell scripts in packaging/. `words` are those after "flyrec",
 * without their quotes. The one at index `typed` is being typed, or the last if there are fewer.
 *
 * A line of the output with a tab is a candidate for that whole word, and its description. The
 * candidate may come from a trace, so the script must quote it. Any other line is ":files";
 * ":programs"; or ":command N" if the words from index N on belong to the traced program.
 */
void help_complete(char **words, size_t typed, struct text *out);
