// SPDX-License-Identifier: MIT
#include "tool/cli/commands.h"

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "tool/cli/commands.def"
    NULL,
};

const struct command *command_named(const char *name)
{
    for (const struct command *const *command = commands; name && *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}
