// SPDX-License-Identifier: MIT
/* What --nan has found, and what it could not check. */
#pragma once
#include "tool/analysis/nan/nan_watch.h"
#include "tool/output/printer.h"

void nan_verdict_print(struct printer *printer, const struct nan_watch *watch,
                       const struct catalog *catalog);

/* The member "nan" of a JSON object. */
void nan_verdict_add_json(struct text *out, const struct nan_watch *watch);
