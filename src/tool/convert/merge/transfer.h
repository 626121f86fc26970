// SPDX-License-Identifier: MIT
/* Copies one file's events into a writer, with an instance for each of its own. */
#pragma once

#include "tool/convert/merge/renumber.h"
#include "tracedat/inputs.h"
#include "tracedat/reader.h"
#include "tracedat/writer.h"

/* Times get the input's offset, and a recording's numbers get `base`. */
bool transfer_trace(struct writer *writer, struct trace *trace, const struct merged_input *input,
                    const struct numbers *base, struct error *error);
