// SPDX-License-Identifier: MIT
#include "tool/convert/import/syntax.h"

#include "shared/base/affix.h"
#include "util/alloc.h"
#include "util/progress.h"

#include <csv.h>
#include <stdlib.h>

#define DELIMITERS ",;\t|"
#define MAX_TITLE_LINES 100
#define MAX_COLUMNS 16384 /* as in a spreadsheet */
#define NO_BREAK_SPACE "\u00a0"
#define CSV_OPTIONS (CSV_STRICT_FINI | CSV_REPALL_NL | CSV_APPEND_NULL)

struct csv_reader {
    struct csv_parser parser;
    const char *at;
    char delimiter;
    uint64_t line;
    const char *problem;

    /* The last record: */
    uint64_t record_line;
    struct text cells; /* one after the other, each with its NUL */
    size_t count;
    bool is_complete;
};

static void start_table(struct csv_reader *table, const char *at, char delimiter, uint64_t line)
{
    csv_free(&table->parser);
    *table =
        (struct csv_reader){.at = at, .delimiter = delimiter, .line = line, .cells = table->cells};
    csv_init(&table->parser, CSV_OPTIONS | CSV_STRICT);
    csv_set_delim(&table->parser, (unsigned char)delimiter);
    csv_set_realloc_func(&table->parser, xrealloc);
    csv_set_blk_size(&table->parser, 65536);
}

/* libcsv trims spaces and tabs, but not the no-break spaces of text that came from a web page. */
static void take_cell(void *data, size_t size, void *context)
{
    struct csv_reader *table = context;
    const char *start = data, *end = start + size;

    while (starts_with(start, NO_BREAK_SPACE))
        start += 2 + strspn(start + 2, " ");
    while (end - start >= 2 && starts_with(end - 2, NO_BREAK_SPACE))
        for (end -= 2; end > start && end[-1] == ' ';)
            end--;
    if (++table->count > MAX_COLUMNS) {
        table->problem = "a row has more than 16,384 cells";
        return;
    }
    text_add_bytes(&table->cells, start, (size_t)(end - start));
    text_add_char(&table->cells, '\0');
}

static void end_record(__attribute__((unused)) int terminator, void *table)
{
    ((struct csv_reader *)table)->is_complete = true;
}

static void read_line(struct csv_reader *table)
{
    struct csv_parser *parser = &table->parser;
    const char *end = strchrnul(table->at, '\n');

    end += *end != '\0';
    table->line++;
    while (!table->problem && (table->at += csv_parse(parser, table->at, (size_t)(end - table->at),
                                                      take_cell, end_record, table)) < end) {
        if (parser->quoted) {
            table->problem =
                "text follows a closing quote; inside quotes, a quote is written twice";
        } else if (parser->entry_pos >= 2 && starts_with(table->at - 2, NO_BREAK_SPACE)) {
            table->problem = "a no-break space stands before a quote; remove it";
        } else {
            /* Strict mode has stopped at a quote in an unquoted cell, like 5" disk. It is text. */
            csv_set_opts(parser, CSV_OPTIONS);
            csv_parse(parser, table->at++, 1, take_cell, end_record, table);
            csv_set_opts(parser, CSV_OPTIONS | CSV_STRICT);
        }
    }
}

/* Returns false at the end of the text, or if there is a `problem`. */
static bool read_record(struct csv_reader *table)
{
    if (!*table->at)
        return false;
    table->cells.length = table->count = 0;
    table->record_line = table->line;
    for (table->is_complete = false; *table->at && !table->is_complete && !table->problem;)
        read_line(table);
    if (!table->is_complete && !table->problem &&
        csv_fini(&table->parser, take_cell, end_record, table) != 0)
        table->problem = "a quote is opened and never closed";
    return !table->problem;
}

/* Spreadsheets allow line breaks in headings, and some programs put a # before the first. */
static char *tidy_heading(char *heading, bool is_first)
{
    char *end = heading + strlen(heading);

    for (char *at = heading; (at = strchr(at, '\n'));)
        *at = ' ';
    while (end > heading && end[-1] == ' ')
        *--end = '\0';
    return heading + strspn(heading, is_first ? "# " : " ");
}

/* A bit for each role among the record's cells. */
static unsigned roles_in(struct csv_reader *table)
{
    unsigned roles = 0;
    uint64_t unit;

    for (size_t at = 0, length; at < table->cells.length; at += length + 1) {
        length = strlen(table->cells.data + at);

        char *heading = xstrdup(table->cells.data + at);

        roles |= 1u << role_named(tidy_heading(heading, !at), &unit);
        free(heading);
    }
    return roles;
}

/* Finds the delimiter and the row of headings, which becomes the table's last record. */
static bool find_headings(struct csv_reader *table, const char *start, const struct row_store *rows,
                          struct error *error)
{
    const unsigned needed = 1u << ROLE_TS | 1u << ROLE_EVENT;
    uint64_t near_line = 0, line = 1;
    unsigned near_roles = 0;

    for (size_t titles = 0; *start && titles < MAX_TITLE_LINES; line++) {
        for (const char *delimiter = DELIMITERS; *start != '\n' && *delimiter; delimiter++) {
            start_table(table, start, *delimiter, line);

            unsigned roles = read_record(table) ? roles_in(table) & needed : 0;

            if (roles == needed)
                return true;
            if (roles && !near_roles) {
                near_roles = roles;
                near_line = line;
            }
        }
        titles += *start != '\n';
        start += strcspn(start, "\n");
        start += *start != '\0';
    }
    if (near_roles)
        return fail_at(rows, near_line, error, "no column is headed %s; ts and event are needed",
                       near_roles & 1u << ROLE_TS ? "event" : "ts");
    return fail_at(rows, 1, error,
                   "it is not JSON, and no row has the headings ts and event, "
                   "between commas, semicolons, tabs or bars");
}

/* "ts" itself wins over "ts_us", which is then a field. */
static bool has_plain_time(const struct csv_reader *table)
{
    for (size_t at = 0; at < table->cells.length; at += strlen(table->cells.data + at) + 1)
        if (strcasecmp(table->cells.data + at, "ts") == 0)
            return true;
    return false;
}

static bool take_headings(struct row_store *rows, const struct csv_reader *table, uint32_t *keys,
                          struct error *error)
{
    char **names = xzalloc(table->count * sizeof *names), *copy = xzalloc(table->cells.length);
    bool is_plain = has_plain_time(table), in_other_case = false, sound = true;
    struct map met = {0};

    memcpy(copy, table->cells.data, table->cells.length);
    for (size_t i = 0, at = 0; i < table->count; at += strlen(table->cells.data + at) + 1, i++) {
        uint64_t unit = 0;

        keys[i] = role_named(names[i] = tidy_heading(copy + at, !i), &unit);
        keys[i] = keys[i] > ROLE_COMM || (unit && is_plain) ? ROLES : keys[i];
        rows->unit = keys[i] == ROLE_TS ? unit : rows->unit;
        in_other_case |= keys[i] == ROLE_EVENT && names[i][0] == 'E';
    }
    for (size_t i = 0; sound && i < table->count; i++) {
        char *made_up = xasprintf("column_%zu", i + 1);

        if (keys[i] == ROLES)
            keys[i] = rows_key(rows, *names[i] ? names[i] : made_up, in_other_case);
        if (map_get(&met, keys[i]))
            sound = fail_at(rows, table->record_line, error, "two columns are headed %s", names[i]);
        map_set(&met, keys[i], rows);
        free(made_up);
    }
    map_free(&met, NULL);
    free(names);
    free(copy);
    return sound;
}

static bool add_row(struct row_store *rows, const struct csv_reader *table, const uint32_t *keys,
                    size_t columns, struct error *error)
{
    const char *cell = table->cells.data;

    rows_begin(rows, table->record_line);
    for (size_t i = 0, length; i < table->count; i++, cell += length + 1) {
        length = strlen(cell);
        if (length && i >= columns)
            return fail_at(
                rows, table->record_line, error,
                "it has %zu cells under %zu headings; a value with '%c' in it needs quotes",
                table->count, columns, table->delimiter);
        if (length)
            rows_add(rows, keys[i], FORM_CELL, (struct span){cell, length});
    }
    return rows_end(rows, error);
}

/* The rows with the fewest and the most cells so far. */
struct row_widths {
    struct row_width {
        size_t cells;
        uint64_t line;
    } least, most;
};

/*
 * Rows may differ in width: some programs end each with a delimiter, and people omit empty cells at
 * the end. But an unquoted delimiter in a value shifts the later cells, and if the last column is
 * empty, the only sign of that is a row wider than the others. So that gets a remark.
 */
static void note_width(struct row_widths *widths, const struct row_store *rows,
                       const struct csv_reader *table, size_t columns, struct error *remark)
{
    struct row_width width = {.cells = table->count, .line = table->record_line};
    bool others_are_full = widths->least.cells >= columns;

    widths->least =
        widths->least.cells && widths->least.cells <= width.cells ? widths->least : width;
    widths->most = widths->most.cells >= width.cells ? widths->most : width;
    if (remark->message[0])
        return;
    if (width.cells < columns && others_are_full && table->at[-1] != '\n')
        remark_at(rows, width.line, remark,
                  "the last row has %zu of %zu cells, and no line end; is the file cut short?",
                  width.cells, columns);
    else if (widths->most.cells > columns && widths->most.cells > widths->least.cells)
        remark_at(rows, widths->most.line, remark,
                  "it has %zu cells under %zu headings, and line %" PRIu64
                  " has %zu; if a value has '%c' in it, that needs quotes",
                  widths->most.cells, columns, widths->least.line, widths->least.cells,
                  table->delimiter);
}

bool read_table(struct row_store *rows, const char *text, struct error *remark, struct error *error)
{
    struct csv_reader table = {0};
    struct row_widths widths = {0};
    bool sound = find_headings(&table, text, rows, error);
    size_t columns = table.count;
    uint32_t *keys = xzalloc(columns * sizeof *keys);
    struct text headings = {0};

    sound = sound && take_headings(rows, &table, keys, error);
    rows->delimiter = table.delimiter;
    text_add_bytes(&headings, table.cells.data, table.cells.length);
    for (size_t size = strlen(text); sound && read_record(&table);) {
        progress_report((size_t)(table.at - text), size);
        /* Skip rows of empty cells, and the headings that concatenated files repeat. */
        bool are_headings = table.cells.length == headings.length &&
                            memcmp(table.cells.data, text_string(&headings), headings.length) == 0;

        if (table.cells.length == table.count || are_headings)
            continue;
        note_width(&widths, rows, &table, columns, remark);
        sound = add_row(rows, &table, keys, columns, error);
    }
    if (sound && table.problem)
        sound = fail_at(rows, table.record_line, error, "%s", table.problem);
    text_free(&headings);
    text_free(&table.cells);
    csv_free(&table.parser);
    free(keys);
    return sound;
}
