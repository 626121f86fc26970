// SPDX-License-Identifier: MIT
/* The findings of flyrec check, as text and as JSON. */
#pragma once

#include "tool/analysis/check/check.h"
#include "tool/output/printer.h"

void check_print(struct printer *printer, struct check *check);
void check_print_json(struct printer *printer, struct check *check);
