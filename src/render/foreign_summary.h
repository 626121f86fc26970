// SPDX-License-Identifier: MIT
/* The part of a summary that counts foreign events. */
#pragma once

#include "model/foreign_statistics.h"
#include "render/printer.h"

void foreign_summary_print(struct printer *printer, const struct foreign_statistics *statistics);
void foreign_summary_add_json(struct text *out, const struct foreign_statistics *statistics);
