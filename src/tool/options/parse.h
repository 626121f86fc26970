// SPDX-License-Identifier: MIT
/* From the words of a command line to a command's options. */
#pragma once

#include "tool/options/command.h"

/*
 * `argv` begins with the command's name, ends with NULL, and must outlive the result. Returns the
 * command's struct of options, on the heap, or NULL on an error. FLYREC_ variables supply the
 * settings that `argv` does not. `others` is NULL, or lists all commands so that the error can tell
 * another command's option from an unknown one.
 */
struct invocation *options_parse(const struct command *command, char **argv,
                                 const struct command *const *others, struct error *error);

void invocation_free(struct invocation *invocation);

/* Parses `argv` and runs the command, ignoring --help. Returns the exit status. */
int command_run(const struct command *command, char **argv);
