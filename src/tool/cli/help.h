// SPDX-License-Identifier: MIT
/* What flyrec says of itself, from the tables of commands and options. */
#pragma once

#include "tool/options/command.h"
#include "util/text.h"

/* Without a command, both give an overview. */
void help_describe(const struct command *command, struct text *out);
void help_write_manual(const struct command *command, struct text *roff);

/*
 * For the scripts in packaging/. `words` follow "flyrec", and the last is being typed. Each line of
 * the answer is a word with a tab and its meaning, or else ":files", ":programs", or ":command N"
 * if the words from the Nth on, counted from 0, are another program's.
 */
void help_complete(char **words, struct text *out);
