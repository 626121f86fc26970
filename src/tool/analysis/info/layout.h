// SPDX-License-Identifier: MIT
/* A file's parts with their offsets, as text or as JSON lines. */
#pragma once

#include "tool/analysis/info/soundness.h"
#include "tool/output/printer.h"

/* Its header, sections and options: as many as were found, even if it failed to open. */
void layout_print_parts(struct printer *printer, const struct dat_file *file, bool as_json);

/* Its streams, with their chunks, pages and records. */
void layout_print_streams(struct printer *printer, struct trace *trace, bool as_json,
                          struct soundness *soundness);
