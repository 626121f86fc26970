// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/groups_summary.h"

#include "tool/output/json.h"
#include "tool/output/table.h"

#include <stdlib.h>

static const char *key_of(const struct groups *groups)
{
    return groups->by == BY_SITE ? "site" : "range";
}

/* NULL if it has none. */
static const char *place_of(const struct groups *groups, const struct group *group)
{
    const struct site *site =
        groups->by == BY_SITE ? sites_resolve(groups->sites, group->site) : NULL;

    return groups->by == BY_RANGE ? group->range : site ? site->text : NULL;
}

void groups_print(struct printer *printer, const struct groups *groups)
{
    struct group **rows = groups_sorted(groups);
    uint64_t all_ns = 0;
    bool has_any = false;
    struct table_text table;

    for (size_t i = 0; i < groups->rows.count; i++)
        all_ns += rows[i]->device_ns;
    table_start(&table,
                (const char *[]){"kernel", "launches", "total", "share", key_of(groups), NULL});
    table.ends_flush_left = true;
    for (size_t i = 0; i < groups->rows.count; i++) {
        const char *place = place_of(groups, rows[i]);

        text_add_name(table_cell(&table), rows[i]->kernel);
        text_add_unsigned(table_cell(&table), rows[i]->launches);
        text_add_duration(table_cell(&table), rows[i]->device_ns);
        text_printf(table_cell(&table), "%.1f%%",
                    100 * (double)rows[i]->device_ns / (double)max_u64(all_ns, 1));
        text_add_name(table_cell(&table), place ? place : "-");
        has_any |= place != NULL;
    }
    table_print(&table, printer);
    if (!groups->rows.count)
        text_add(&printer->text, "no launches\n");
    else if (!has_any && groups->by == BY_RANGE)
        text_add(&printer->text, "no launch is inside an NVTX range or a span of its thread\n");
    free(rows);
}

void groups_add_json(struct text *out, const struct groups *groups)
{
    struct group **rows = groups_sorted(groups);

    json_open(out, "groups", '[');
    for (size_t i = 0; i < groups->rows.count; i++) {
        json_open(out, NULL, '{');
        json_string(out, key_of(groups), place_of(groups, rows[i]));
        json_string(out, "kernel", rows[i]->kernel);
        json_unsigned(out, "launches", rows[i]->launches);
        json_unsigned(out, "device_ns", rows[i]->device_ns);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    free(rows);
}
