// SPDX-License-Identifier: MIT
/* From the words of a command line to a request. */
#pragma once

#include "tool/options/command.h"

/* `argv` holds the words behind the command's name. Variables fill in what the words leave open. */
bool options_parse(const struct command *command, char **argv, struct request *request,
                   struct error *error);

void request_free(struct request *request);
