// SPDX-License-Identifier: MIT
/* The parsers that turn text into rows. A NUL must follow the text. */
#pragma once

#include "tool/convert/import/rows.h"

bool is_json(struct span text);

/* Reads a sequence of objects, or an array of them. Line breaks do not matter. */
bool read_json(struct row_store *rows, struct span text, struct error *error);

/*
 * Reads CSV with commas, semicolons, tabs or bars, and skips the lines above the headings. Fills
 * in `remark` if a row's cells may be under the wrong headings, or the last row may be cut short.
 */
bool read_table(struct row_store *rows, const char *text, struct error *remark,
                struct error *error);
