// SPDX-License-Identifier: MIT
/* The one table of options, from which both parsing and help come. */
#pragma once

#include "cli/command.h"
#include "util/text.h"

/* `argv` holds the words behind the command's name. Variables fill in what the words leave open. */
bool options_parse(const struct command *command, char **argv, struct request *request,
                   struct error *error);

/* A line for each of the command's options. */
void options_describe(const struct command *command, struct text *out);

void request_free(struct request *request);
