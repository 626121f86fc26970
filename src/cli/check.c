// SPDX-License-Identifier: MIT
#include "cli/command.h"

const struct command check_command = {.name = "check", .bit = FOR_CHECK, .purpose = ""};
