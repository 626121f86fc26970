// SPDX-License-Identifier: MIT
/* The launches of one kernel's name in one group of stat --by, split by variant. */
#pragma once

#include "util/text.h"

/* All zero is empty. Free `all`. */
struct variant_totals {
    struct variant_total {
        uint32_t variant;
        uint64_t launches, device_ns;
    } * all; /* in the order of their numbers */
    size_t count;
};

void variant_totals_add(struct variant_totals *totals, uint32_t variant, uint64_t device_ns);

/* Adds the member "variants" to a JSON object. */
void variant_totals_add_json(struct text *out, const struct variant_totals *totals);
