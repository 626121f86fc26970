// SPDX-License-Identifier: MIT
/* The table of subcommands. Each is defined beside its own code. */
#pragma once

#include "tool/options/command.h"

#define COMMAND(name) extern const struct command name##_command;
#include "tool/cli/commands.def"

/* Ends with NULL. */
extern const struct command *const commands[];

/* NULL if there is no such command, or if `name` is NULL. */
const struct command *command_named(const char *name);
