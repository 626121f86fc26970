// SPDX-License-Identifier: MIT
/* What the commands that read a trace have in common. */
#pragma once

#include "tool/analysis/view.h"
#include "tool/options/command.h"
#include "tracedat/reader.h"
#include "util/output_file.h"

typedef void reading_epilogue(struct printer *printer, const struct trace *trace,
                              const struct catalog *catalog);

/*
 * Shows the request's trace in a view, and then calls `epilogue` if any. Returns the exit
 * status.
 */
int read_trace(const struct request *request, enum view_kind kind, reading_epilogue *epilogue);

/* Writes what flyrec report prints of that trace. Returns false, having said why. */
bool write_listing(const char *path, struct output *text);

typedef void statistics_visitor(void *context, const struct trace *trace, const struct view *view);

/*
 * Sums up a trace as the request selects, unless --rank leaves it out, and prints nothing. Returns
 * false, having said why, unless it is whole; what is sound of it is visited all the same.
 */
bool gather_statistics(const struct request *request, const char *path, statistics_visitor *visit,
                       void *context);

/* On standard error, for a trace that has just been written. */
void say_nan_verdict(const struct request *request, const char *path);
void say_last_points(const struct request *request, const char *path);
