// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/variant_totals.h"

#include "tool/output/json.h"
#include "util/alloc.h"

void variant_totals_add(struct variant_totals *totals, uint32_t variant, uint64_t device_ns)
{
    size_t at = totals->count;

    while (at && totals->all[at - 1].variant > variant)
        at--;
    if (!at || totals->all[at - 1].variant != variant) {
        (void)APPEND(totals->all, totals->count);
        memmove(totals->all + at + 1, totals->all + at,
                (totals->count - 1 - at) * sizeof *totals->all);
        totals->all[at++] = (struct variant_total){.variant = variant};
    }
    totals->all[at - 1].launches++;
    totals->all[at - 1].device_ns += device_ns;
}

void variant_totals_add_json(struct text *out, const struct variant_totals *totals)
{
    json_open(out, "variants", '[');
    for (size_t i = 0; i < totals->count; i++) {
        json_open(out, NULL, '{');
        json_unsigned(out, "variant", totals->all[i].variant);
        json_unsigned(out, "launches", totals->all[i].launches);
        json_unsigned(out, "device_ns", totals->all[i].device_ns);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}
