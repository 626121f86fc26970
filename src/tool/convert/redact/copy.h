// SPDX-License-Identifier: MIT
/* Writes a trace again, event by event, so that no byte reaches the copy unseen. */
#pragma once
#include "tracedat/reader.h"
#include "util/output_file.h"

/* It sets errno if it fails. What is damaged in the trace is left out; look at its `problem`. */
bool redact_trace(struct trace *trace, struct output *output);
