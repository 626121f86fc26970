// SPDX-License-Identifier: MIT
#include "tool/options/command.h"

const struct command *const commands[] = {
    &trace_command,    &record_command,  &report_command,
    &stat_command,     &info_command,    &leaks_command,
    &diff_command,     &check_command,   &capture_command,
    &replay_command,   &list_command,    &level_command,
    &snapshot_command, &recover_command, &env_command,
    &export_command,   &import_command,  &merge_command,
    &redact_command,   &doctor_command,  NULL,
};

const struct command *command_named(const char *name)
{
    for (const struct command *const *command = commands; name && *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}
