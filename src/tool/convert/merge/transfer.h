// SPDX-License-Identifier: MIT
/* Copies one input's events into the merged file. Each of its instances gets a new one there. */
#pragma once

#include "tool/convert/merge/renumber.h"
#include "tracedat/inputs.h"
#include "tracedat/reader.h"
#include "tracedat/writer.h"

/* Adds the input's offset to times, and `base` to the ids of processes, commands and definitions.
 */
bool transfer_trace(struct writer *writer, struct trace *trace, const struct merged_input *input,
                    const struct numbers *base, struct error *error);
