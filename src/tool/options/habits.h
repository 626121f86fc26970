// SPDX-License-Identifier: MIT
/* What to tell users of strace, perf and trace-cmd who type what those take and flyrec does not. */
#pragma once

#include "tool/options/command.h"

/*
 * What to type in place of an option that the command lacks, or NULL. The option is `letter`, or
 * if that is 0, the first `length` characters of `name`.
 */
const char *habit_of_option(const struct command *command, int letter, const char *name,
                            size_t length);

/* What to type in place of a subcommand that flyrec lacks, or NULL. */
const char *habit_of_command(const char *word);

/* Fails if a command that reads a trace is given a program, as in `perf stat ./app`. */
bool habit_check_operand(const struct command *command, const char *operand, struct error *error);
