// SPDX-License-Identifier: MIT
#include "cli/command.h"

const struct command export_command = {.name = "export", .bit = FOR_EXPORT, .purpose = ""};
