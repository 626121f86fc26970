// SPDX-License-Identifier: MIT
/* What an offload library's counters suggest that the program should change. */
#include "tool/analysis/stat/command_totals.h"
#include "tool/output/json.h"

#include <inttypes.h>

static const struct remedy {
    enum measure measure;
    const char *finding, *advice;
} remedies[] = {
    {MEASURE_CROSS, "page crossings, each of which costs one more command",
     "put the data on larger pages"},
    {MEASURE_SPLIT, "commands that were split and needed a copy",
     "use shorter vectors, so that none is split"},
    {MEASURE_COPY, "commands that went through an intermediate buffer without being cut",
     "align their data"},
    {MEASURE_UNZIP, "commands that were decompressed into an intermediate buffer",
     "use a format that the device reads itself"},
    {MEASURE_RETRY, "retries on a busy device", "keep fewer requests in flight"},
    {MEASURE_NOMAP, "retries for unmapped addresses", "touch or lock the memory beforehand"},
    {MEASURE_EMULATE, "commands that ran in software",
     "use a form of them that the device supports"},
};

/*
 * How often a remedy applies. A split costs little unless it needs a copy, and a copy points to
 * misalignment only if the command was neither split nor cut at a page.
 */
static uint64_t evidence_in(const struct command_row *row, const struct remedy *remedy)
{
    return remedy->measure == MEASURE_SPLIT  ? row->split_and_copied
           : remedy->measure == MEASURE_COPY ? row->copied_whole
                                             : row->totals[remedy->measure].sum;
}

static uint64_t evidence_for(struct provider_rows rows, const struct remedy *remedy)
{
    uint64_t sum = 0;

    rows_for_each (row, rows)
        sum += evidence_in(*row, remedy);
    return sum;
}

static void print_remedy(struct text *out, struct provider_rows rows, const struct remedy *remedy)
{
    const char *separator = " (";

    text_printf(out, "%s: %s: %" PRIu64, measure_names[remedy->measure], remedy->finding,
                evidence_for(rows, remedy));
    rows_for_each (row, rows) {
        if (evidence_in(*row, remedy)) {
            text_add(out, separator);
            text_add_name(out, (*row)->name);
            separator = ", ";
        }
    }
    text_printf(out, ")\n    %s\n", remedy->advice);
}

static void add_remedy(struct text *out, struct provider_rows rows, const struct remedy *remedy)
{
    json_open(out, NULL, '{');
    json_string(out, "provider", (*rows.first)->provider);
    json_string(out, "counter", measure_names[remedy->measure]);
    json_unsigned(out, "count", evidence_for(rows, remedy));
    json_string(out, "finding", remedy->finding);
    json_string(out, "remedy", remedy->advice);
    json_open(out, "commands", '[');
    rows_for_each (row, rows)
        if (evidence_in(*row, remedy))
            json_string(out, NULL, (*row)->name);
    text_add(out, "]}");
}

void remedies_print(struct text *out, struct provider_rows rows)
{
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (evidence_for(rows, &remedies[i]))
            print_remedy(out, rows, &remedies[i]);
}

void remedies_add_json(struct text *out, struct provider_rows rows)
{
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (evidence_for(rows, &remedies[i]))
            add_remedy(out, rows, &remedies[i]);
}
