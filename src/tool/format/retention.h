// SPDX-License-Identifier: MIT
/* What a trace's metadata says about overwritten events, damaged pages and frozen channels. */
#pragma once

#include "tool/output/printer.h"
#include "tracedat/history.h"
#include "tracedat/metadata.h"

/* The lines with which a listing begins; none if there is nothing to say. */
void retention_print_heading(struct printer *printer, const struct metadata *metadata);

/* "dma: level 6; 1200 overwritten, none after 5.000123" */
void render_history(struct text *out, const struct channel_history *history);

/* Adds the members "overwritten", "damaged_pages" and "channels" to a JSON object. */
void retention_add_json(struct text *out, const struct metadata *metadata);

/* "exited with status 3" or "was killed by SIGSEGV"; nothing if the metadata does not say. */
void render_program_end(struct text *out, const struct metadata *metadata);
