// SPDX-License-Identifier: MIT
/* The options and the output of import and merge, which make a trace from other files. */
#pragma once

#include "tool/options/command.h"
#include "tracedat/writer.h"
#include "util/output_file.h"

/* The table conversion_options has -o and --uncompressed, and fills this struct. */
struct conversion_options {
    struct invocation invocation;
    bool uncompressed;
};

extern const struct option_row conversion_options[];

/* Finds out now whether -o can be written. */
bool conversion_prepare(struct output *output, const struct invocation *invocation,
                        struct error *error);

/* Writes the trace, and frees the writer. */
bool conversion_finish(struct writer *writer, struct output *output, struct error *error);
