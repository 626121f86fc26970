// SPDX-License-Identifier: MIT
/* The part of a summary that counts foreign events. */
#pragma once

#include "tool/analysis/stat/foreign_statistics.h"
#include "tool/output/printer.h"

void foreign_summary_print(struct printer *printer, const struct foreign_statistics *statistics);
void foreign_summary_add_json(struct text *out, const struct foreign_statistics *statistics);
