// SPDX-License-Identifier: MIT
/* Objects that were never released, uses after release, and the peak of device memory. */
#pragma once
#include "model/ledger.h"
#include "render/printer.h"

/* A row for each object, and then the totals. */
void leaks_print(struct printer *printer, struct ledger *ledger, const struct catalog *catalog);

/* The totals, with the largest leaks by site. Nothing if the program made no object. */
void leaks_print_summary(struct printer *printer, struct ledger *ledger,
                         const struct catalog *catalog);

/* Members of a JSON object. */
void leaks_add_json(struct text *out, struct ledger *ledger, const struct catalog *catalog);
