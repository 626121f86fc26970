// SPDX-License-Identifier: MIT
/* Writes a trace again, event by event, so that no byte reaches the copy unseen. */
#pragma once
#include "tracedat/reader.h"
#include "util/output_file.h"

/* Sets errno on failure. Damaged parts of the trace are left out, and `trace->problem` says so. */
bool redact_trace(struct trace *trace, struct output *output);
