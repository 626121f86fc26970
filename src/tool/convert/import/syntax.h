// SPDX-License-Identifier: MIT
/* From decoded text, which ends with a NUL, to rows. */
#pragma once

#include "tool/convert/import/rows.h"

bool is_json(const char *text);

/* Objects, each on a line or not, by themselves or in an array. */
bool read_json(struct rows *rows, struct span text, struct error *error);

/*
 * CSV, with commas, semicolons, tabs or bars. Whatever is above the headings is passed over. Fills
 * in `remark` if a row's cells may be under the wrong headings, or the last row may be cut short.
 */
bool read_table(struct rows *rows, const char *text, struct error *remark, struct error *error);
