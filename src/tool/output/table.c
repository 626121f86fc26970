// SPDX-License-Identifier: MIT
#include "tool/output/table.h"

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

static size_t width_of(const char *cell)
{
    size_t width = 0;

    for (; *cell; cell++)
        width += (*cell & 0xc0) != 0x80;
    return width;
}

void table_print(struct table_text *table, struct printer *printer)
{
    size_t widths[TABLE_MAX_COLUMNS] = {0};
    const char *first = text_string(&table->cells), *cell = first;
    struct text *out = &printer->text;

    for (size_t i = 0; i < table->count; i++, cell += strlen(cell) + 1)
        widths[i % table->columns] = max_u64(widths[i % table->columns], width_of(cell));
    cell = first;
    for (size_t i = 0; table->count > table->columns && i < table->count;
         i++, cell += strlen(cell) + 1) {
        size_t column = i % table->columns;
        int padding = (int)(widths[column] - width_of(cell));
        bool left = column < table->left_columns ||
                    (table->ends_flush_left && column + 1 == table->columns);

        if (i == 0)
            printer_colour(printer, COLOUR_HEADING);
        text_printf(out, "%*s%s%*s", (column ? 2 : 0) + (left ? 0 : padding), "", cell,
                    left && column + 1 < table->columns ? padding : 0, "");
        if (i + 1 == table->columns)
            printer_colour(printer, COLOUR_NONE);
        text_add(out, i + 1 == table->count ? "\n\n" : column + 1 == table->columns ? "\n" : "");
    }
    text_free(&table->cells);
}
