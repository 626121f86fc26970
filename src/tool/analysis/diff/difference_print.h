// SPDX-License-Identifier: MIT
/* The first difference between two runs, as text or as JSON. */
#pragma once
#include "tool/analysis/diff/difference.h"
#include "tool/output/printer.h"

/* `names` are the two runs', as the user gave them. */
void difference_print(struct printer *printer, const struct difference *difference,
                      char *const names[static 2]);
void difference_print_json(struct printer *printer, const struct difference *difference,
                           char *const names[static 2]);
