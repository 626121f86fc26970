// SPDX-License-Identifier: MIT
/* The tables of `flyrec stat --commands`, with what their counters suggest. */
#pragma once

#include "tool/analysis/stat/command_statistics.h"
#include "tool/output/printer.h"

/* Prints nothing if there are no commands. */
void command_summary_print(struct printer *printer, const struct command_statistics *statistics,
                           bool with_histograms);

/* The keys "commands" and "remedies". */
void command_summary_add_json(struct text *out, const struct command_statistics *statistics);
