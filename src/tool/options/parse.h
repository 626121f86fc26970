// SPDX-License-Identifier: MIT
/* From the words of a command line to a command's options. */
#pragma once

#include "tool/options/command.h"

/*
 * `argv` begins with the command's name, ends with NULL, and must outlive the result. Returns the
 * command's struct of options, on the heap, with FLYREC_ variables filling in the settings that the
 * words leave open; or NULL. `others` is NULL or all commands, so that an error can tell another
 * command's option from an unknown one.
 */
struct invocation *options_parse(const struct command *command, char **argv,
                                 const struct command *const *others, struct error *error);

void invocation_free(struct invocation *invocation);

/* Parses the words and runs the command, without help. Returns the exit status. */
int command_run(const struct command *command, char **argv);
