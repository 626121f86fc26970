// SPDX-License-Identifier: MIT
/*
 * A table that is never wider than printer_width(). Its columns are as wide as their contents, if
 * those fit. Otherwise the widest columns are cut, as cuts.h describes; a number never is. If that
 * would leave too little to read, columns of nothing but "-" are left out, and the rest are printed
 * in as many parts as it takes, one below the other.
 */
#pragma once

#include "tool/output/printer.h"

#define TABLE_MAX_COLUMNS 16

struct table_text {
    size_t columns;
    size_t left_columns;  /* how many columns are aligned left, not right; 1 by default */
    bool ends_flush_left; /* the last column is aligned left too */
    struct text cells;    /* each ends with a NUL, the headings first */
    size_t count;
    struct text notes; /* a NUL begins those of each row after the headings */
    size_t noted_rows;
};

/* `headings` ends with NULL, after at most TABLE_MAX_COLUMNS. */
void table_start(struct table_text *table, const char *const *headings);

/* Begins the next cell, and returns the text to write it to. */
struct text *table_cell(struct table_text *table);

/* Returns the text for whole lines that go below the present row. */
struct text *table_note(struct table_text *table);

/* Prints the table and an empty line, unless the table has no rows. Frees it either way. */
void table_print(struct table_text *table, struct printer *printer);
