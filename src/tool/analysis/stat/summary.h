// SPDX-License-Identifier: MIT
/* Statistics as tables, or as JSON. */
#pragma once

#include "tool/analysis/stat/statistics.h"
#include "tool/output/printer.h"

void summary_print(struct printer *printer, const struct statistics *statistics,
                   const struct catalog *catalog);

/* Its parts: the transfers and the calls; and the last line. */
void summary_print_host(struct printer *printer, const struct statistics *statistics);
void summary_add_host_json(struct text *out, const struct statistics *statistics);
void summary_print_totals(struct text *out, uint64_t events, uint64_t lost);

/* Only the commands. */
void summary_print_commands(struct printer *printer, const struct statistics *statistics,
                            const struct catalog *catalog, bool with_histograms);

/* Members of a JSON object. Those for commands are there if any are, or `with_commands`. */
void summary_add_json(struct text *out, const struct statistics *statistics,
                      const struct catalog *catalog, bool with_commands);
