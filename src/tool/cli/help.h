// SPDX-License-Identifier: MIT
/* Help, manual pages and shell completion, all made from the tables of commands and options. */
#pragma once

#include "tool/options/command.h"
#include "util/text.h"

/* If `command` is NULL, these two give the overview of all commands. */
void help_describe(const struct command *command, struct text *out);
void help_write_manual(const struct command *command, struct text *roff);

/*
 * Completes a command line for the shell scripts in packaging/. `words` are those after "flyrec",
 * and the last is being typed. Each line of the output is a candidate, a tab and its description;
 * or ":files"; or ":programs"; or ":command N" if the words from index N on belong to the traced
 * program.
 */
void help_complete(char **words, struct text *out);
