// SPDX-License-Identifier: MIT
/* A table whose columns are as wide as their contents. */
#pragma once

#include "tool/output/printer.h"

#define TABLE_MAX_COLUMNS 16

struct table_text {
    size_t columns;
    size_t left_columns;  /* so many are flush left, and the rest flush right; 1 at first */
    bool ends_flush_left; /* the last column is too */
    struct text cells;    /* each ends with a NUL, the headings first */
    size_t count;
};

/* `headings` ends with NULL, after at most TABLE_MAX_COLUMNS. */
void table_start(struct table_text *table, const char *const *headings);

/* Begins the next cell, and returns the text to write it to. */
struct text *table_cell(struct table_text *table);

/* Prints it with an empty line behind it, unless it has no rows; and frees it. */
void table_print(struct table_text *table, struct printer *printer);
