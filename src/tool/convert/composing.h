// SPDX-License-Identifier: MIT
/* What the commands that compose a trace from other files have in common. */
#pragma once

#include "tool/options/command.h"
#include "tracedat/writer.h"
#include "util/output_file.h"

/* -o and --uncompressed, which fill this struct. */
struct composing_options {
    struct invocation invocation;
    bool uncompressed;
};

extern const struct option_row composing_options[];

/* Finds out now whether -o can be written. */
bool composing_prepare(struct output *output, const struct invocation *invocation,
                       struct error *error);

/* Writes the trace, and frees the writer. */
bool composing_finish(struct writer *writer, struct output *output, struct error *error);
