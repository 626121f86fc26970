// SPDX-License-Identifier: MIT
/* What stat --by site and --by stack sum up beside launches: batches, transfers, waits and builds.
 */
#pragma once

#include "tool/output/table.h"
#include "tool/reader/reader.h"
#include "util/string_map.h"

enum grouping {
    BY_RANGE,
    BY_SITE,
    BY_STACK
};

/* Equal for the sites that share a row. `by` is not BY_RANGE, here and below. */
uint64_t grouping_key(enum grouping by, struct sites *sites, uint32_t id);

/* Adds the cell of a site, and below its row the frames that tell it from other rows. */
void grouping_add_cell(enum grouping by, struct table_text *table, const struct site *site);

/* All zero is empty. */
struct site_totals {
    struct map rows;
};

void site_totals_add(struct site_totals *totals, enum grouping by, struct reader *reader,
                     const struct operation *operation);
void site_totals_print(const struct site_totals *totals, enum grouping by, struct reader *reader,
                       struct printer *printer);
void site_totals_add_json(const struct site_totals *totals, struct reader *reader,
                          struct text *out);

/* Adds a folded stack for each batch, since its kernels have no times. Returns their sum. */
uint64_t site_totals_fold(const struct site_totals *totals, struct reader *reader,
                          struct text *out);
void site_totals_free(struct site_totals *totals);
