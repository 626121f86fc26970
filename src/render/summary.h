// SPDX-License-Identifier: MIT
/* Statistics as tables, or as JSON. */
#pragma once

#include "model/statistics.h"
#include "render/printer.h"

void summary_print(struct printer *printer, const struct statistics *statistics,
                   const struct catalog *catalog);

void summary_print_json(struct printer *printer, const struct statistics *statistics,
                        const struct catalog *catalog);
