// SPDX-License-Identifier: MIT
/* The table of `flyrec stat --by`. */
#pragma once

#include "tool/analysis/stat/groups.h"
#include "tool/output/printer.h"
#include "tool/reader/sites.h"

void groups_print(struct printer *printer, const struct groups *groups);

/* The member "groups" of a JSON object. */
void groups_add_json(struct text *out, const struct groups *groups);
