// SPDX-License-Identifier: MIT
/* Where the ranks of a job part, and which is the odd one. */
#pragma once

#include "tool/analysis/diff/ranks.h"
#include "tool/output/printer.h"

void divergence_print(struct printer *printer, const struct ranks *job,
                      const struct divergence *divergence);
void divergence_print_json(struct printer *printer, const struct ranks *job,
                           const struct divergence *divergence);
