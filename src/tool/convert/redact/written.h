// SPDX-License-Identifier: MIT
/* Redacts a trace that import made from a table, or a program with <flyrec/tracedat.h>. */
#pragma once

#include "tracedat/reader.h"
#include "util/output_file.h"

bool trace_is_written(const struct trace *trace);

/* The copy has each event's name, time, CPU, task id, flags and preempt count, and no field. */
bool redact_written_trace(struct trace *trace, struct output *output, struct error *error);
