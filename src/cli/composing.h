// SPDX-License-Identifier: MIT
/* What the commands that compose a trace from other files have in common. */
#pragma once

#include "cli/command.h"
#include "collect/output.h"
#include "tracedat/writer.h"

/* Finds out now whether -o can be written, and makes sure that no operand is lost by that. */
bool composing_prepare(struct output *output, const struct request *request, struct error *error);

/* Writes the trace, and frees the writer. */
bool composing_finish(struct writer *writer, const struct output *output,
                      const struct request *request, struct error *error);
