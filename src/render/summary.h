// SPDX-License-Identifier: MIT
/* Statistics as tables, or as JSON. */
#pragma once

#include "model/statistics.h"
#include "render/printer.h"

void summary_print(struct printer *printer, const struct statistics *statistics,
                   const struct catalog *catalog);

/* Members of a JSON object. */
void summary_add_json(struct text *out, const struct statistics *statistics,
                      const struct catalog *catalog);
