// SPDX-License-Identifier: MIT
#include "tool/output/table.h"

#include "tool/output/cuts.h"
#include "tool/output/width.h"
#include "util/alloc.h"

#include <stdlib.h>

#define GAP 2
#define UNCUT_WIDTH 21 /* a column of this width is never cut, and any number fits it */

void table_start(struct table_text *table, const char *const *headings)
{
    *table = (struct table_text){.left_columns = 1};
    for (; headings[table->columns]; table->columns++)
        text_add(table_cell(table), headings[table->columns]);
}

struct text *table_cell(struct table_text *table)
{
    if (table->count++)
        text_add_char(&table->cells, '\0');
    return &table->cells;
}

struct text *table_note(struct table_text *table)
{
    for (; table->noted_rows < (table->count - 1) / table->columns; table->noted_rows++)
        text_add_char(&table->notes, '\0');
    return &table->notes;
}

/* A table that is being printed. */
struct table_layout {
    const struct table_text *table;
    const char **cells;
    const char *notes;
    size_t rows;                     /* with that of the headings */
    size_t room;                     /* the width of a line */
    size_t whole[TABLE_MAX_COLUMNS]; /* the width of each column before any cut */
};

/* A set of columns has a bit for each. */
#define columns_for_each(column, set)                                 \
    for (size_t column = 0; (column) < TABLE_MAX_COLUMNS; (column)++) \
        if ((set) >> (column)&1)

/* The width of a line, if no column is wider than `limit`. */
static size_t line_width(const struct table_layout *layout, unsigned columns, size_t limit)
{
    size_t width = 0;

    columns_for_each (column, columns)
        width += min_u64(layout->whole[column], limit) + GAP;
    return width - GAP;
}

/* Whether the columns fit, with so much of each left that it can be read. */
static bool fit(const struct table_layout *layout, unsigned columns)
{
    return line_width(layout, columns, max_u64(UNCUT_WIDTH, layout->room / 4)) <= layout->room;
}

static void print_cell(const struct table_layout *layout, struct text *out, const char *cell,
                       size_t column, size_t width, bool is_last)
{
    const struct table_text *table = layout->table;
    size_t padding = width - min_u64(width, width_of(cell, strlen(cell)));
    bool left =
        column < table->left_columns || (table->ends_flush_left && column + 1 == table->columns);

    text_add_spaces(out, left ? 0 : padding);
    text_add(out, cell);
    text_add_spaces(out, is_last ? 0 : GAP + (left ? padding : 0));
}

/* Prints one row's notes, and returns those of the next. */
static const char *print_notes(const struct table_layout *layout, struct text *out,
                               const char *notes)
{
    while (*notes) {
        size_t length = strcspn(notes, "\n");
        char *line = xasprintf("%.*s", (int)length, notes);
        struct cuts cuts = {0};

        cuts_make(&cuts, (const char *[]){line}, 1, 1, layout->room);
        text_add(out, cuts_get(&cuts, line));
        text_add_char(out, '\n');
        cuts_free(&cuts);
        free(line);
        notes += length + (notes[length] == '\n');
    }
    return notes + 1;
}

/* Prints some of the columns, and cuts the widest ones as far as is needed. `notes` may be NULL. */
static void print_columns(const struct table_layout *layout, struct printer *printer,
                          unsigned columns, const char *notes)
{
    struct cuts cuts[TABLE_MAX_COLUMNS] = {0};
    size_t stride = layout->table->columns, limit = layout->room;

    while (limit > CUTS_MIN_WIDTH && line_width(layout, columns, limit) > layout->room)
        limit--;
    columns_for_each (column, columns)
        if (layout->whole[column] > limit)
            cuts_make(&cuts[column], layout->cells + column, layout->rows, stride, limit);
    for (size_t row = 0; row < layout->rows; row++) {
        if (row == 0)
            printer_colour(printer, COLOUR_HEADING);
        columns_for_each (column, columns)
            print_cell(layout, &printer->text,
                       cuts_get(&cuts[column], layout->cells[row * stride + column]), column,
                       min_u64(layout->whole[column], limit), columns >> column == 1);
        if (row == 0)
            printer_colour(printer, COLOUR_NONE);
        text_add_char(&printer->text, '\n');
        if (notes && row <= layout->table->noted_rows)
            notes = print_notes(layout, &printer->text, notes);
    }
    text_add_char(&printer->text, '\n');
    columns_for_each (column, columns)
        cuts_free(&cuts[column]);
}

/* The first column, and those others that have more than a dash in some row. */
static unsigned filled_columns(const struct table_layout *layout)
{
    size_t stride = layout->table->columns;
    unsigned columns = 1;

    for (size_t i = stride; i < layout->rows * stride; i++)
        columns |= (unsigned)(strcmp(layout->cells[i], "-") != 0) << i % stride;
    return columns;
}

/* Each part repeats the columns that name a row, or as many of them as leave it room. */
static void print_in_parts(const struct table_layout *layout, struct printer *printer,
                           unsigned columns)
{
    for (unsigned left = columns; left;) {
        unsigned next = left & -left;
        unsigned names = columns & ((1u << layout->table->left_columns) - 1) & (next - 1);

        while (names && !fit(layout, names | next))
            names &= ~(1u << (31 - __builtin_clz(names)));

        unsigned part = names | next;

        for (left &= ~next; left && fit(layout, part | (left & -left)); left &= left - 1)
            part |= left & -left;
        print_columns(layout, printer, part, left ? NULL : layout->notes);
    }
}

void table_print(struct table_text *table, struct printer *printer)
{
    struct table_layout layout = {.table = table,
                                  .cells = xzalloc(table->count * sizeof *layout.cells),
                                  .notes = text_string(&table->notes),
                                  .rows = table->count / table->columns,
                                  .room = printer_width(printer)};
    const char *cell = text_string(&table->cells);
    unsigned all = (1u << table->columns) - 1;

    for (size_t i = 0; i < table->count; i++, cell += strlen(cell) + 1) {
        size_t *whole = &layout.whole[i % table->columns];

        layout.cells[i] = cell;
        *whole = max_u64(*whole, width_of(cell, strlen(cell)));
    }
    if (layout.rows > 1)
        print_in_parts(&layout, printer, fit(&layout, all) ? all : filled_columns(&layout));
    free(layout.cells);
    text_free(&table->cells);
    text_free(&table->notes);
}
