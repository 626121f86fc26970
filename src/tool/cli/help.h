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
 * and the last is being typed. Each line of the output is a candidate, a tab and its description;
 * or ":files"; or ":programs"; or ":command N" if the words from index N on belong to the traced
 * program.
 */
void help_complete(char **words, struct text *out);
