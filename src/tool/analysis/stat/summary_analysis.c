// SPDX-License-Identifier: MIT
#include "tool/analysis/stat/stat.h"
#include "tool/analysis/stat/summary.h"
#include "tool/format/retention.h"

static void add_operation(void *state, struct reader *reader, const struct operation *operation)
{
    struct summary *summary = state;

    statistics_add(&summary->statistics, &reader->filter, operation);
    if (summary->all_commands)
        command_statistics_add_call(&summary->statistics.commands, operation);
}

static void add_standalone(void *state, struct reader *reader, const struct event *event)
{
    statistics_add_standalone(&((struct summary *)state)->statistics, &reader->catalog, event);
}

static void print(void *state, struct reader *reader, struct printer *printer)
{
    const struct summary *summary = state;

    if (reader->trace)
        retention_print_heading(printer, &reader->trace->metadata);
    if (summary->all_commands)
        summary_print_commands(printer, &summary->statistics, &reader->catalog,
                               summary->with_histograms);
    else
        summary_print(printer, &summary->statistics, &reader->catalog);
}

static void add_json(void *state, struct reader *reader, struct text *out)
{
    const struct summary *summary = state;

    summary_add_json(out, &summary->statistics, &reader->catalog, summary->all_commands);
}

static void free_summary(void *state)
{
    statistics_free(&((struct summary *)state)->statistics);
}

const struct analysis summary_analysis = {
    .state_size = sizeof(struct summary),
    .operation = add_operation,
    .standalone = add_standalone,
    .print = print,
    .json = add_json,
    .free = free_summary,
};
