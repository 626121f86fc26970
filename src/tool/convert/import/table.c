// SPDX-License-Identifier: MIT
#include "tool/convert/import/syntax.h"

#include "shared/base/affix.h"
#include "util/alloc.h"
#include "util/progress.h"

#include <stdlib.h>

#define DELIMITERS ",;\t|"
#define MAX_TITLE_LINES 100
#define MAX_COLUMNS 16384 /* as in a spreadsheet */
#define NO_BREAK_SPACE "\u00a0"

struct table {
    const char *at;
    char delimiter;
    uint64_t line, record_line;
    const char *problem;
    /* Of the last record: */
    struct text cells; /* each with its NUL */
    size_t count;
    bool is_empty;
};

static size_t blank_at(const char *at, char delimiter)
{
    if (*at == ' ' || (*at == '\t' && delimiter != '\t'))
        return 1;
    return starts_with(at, NO_BREAK_SPACE) ? 2 : 0;
}

static void skip_blanks(struct table *table)
{
    for (size_t length; (length = blank_at(table->at, table->delimiter));)
        table->at += length;
}

static void read_quoted(struct table *table)
{
    const char *at = table->at + 1;

    for (; *at && (*at != '"' || at[1] == '"'); at += 1 + (*at == '"')) {
        table->line += *at == '\n';
        text_add_char(&table->cells, *at);
    }
    table->at = at + (*at != '\0');
    skip_blanks(table);
    if (!*at)
        table->problem = "a quote is opened and never closed";
    else if (*table->at && *table->at != '\n' && *table->at != table->delimiter)
        table->problem = "text follows a closing quote; inside quotes, a quote is written twice";
}

static void read_bare(struct table *table)
{
    const char *start = table->at,
               *end = start + strcspn(start, (char[]){table->delimiter, '\n', '\0'});

    table->at = end;
    while (end > start && (blank_at(end - 1, table->delimiter) == 1 ||
                           (end - start > 1 && blank_at(end - 2, table->delimiter) == 2)))
        end -= end[-1] == NO_BREAK_SPACE[1] ? 2 : 1;
    text_add_bytes(&table->cells, start, (size_t)(end - start));
}

/* False at the end of the text, or with a `problem`. */
static bool read_record(struct table *table)
{
    if (!*table->at)
        return false;
    table->cells.length = table->count = 0;
    table->record_line = table->line;
    do {
        skip_blanks(table);
        (*table->at == '"' ? read_quoted : read_bare)(table);
        text_add_char(&table->cells, '\0');
        if (++table->count > MAX_COLUMNS)
            table->problem = "a row has more than 16,384 cells";
    } while (!table->problem && *table->at && *table->at++ == table->delimiter);
    table->line++;
    table->is_empty = table->cells.length == table->count;
    return !table->problem;
}

/* Spreadsheets allow line breaks in headings, and some programs begin them as a comment. */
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
static unsigned roles_in(struct table *table)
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

/* Leaves the table behind its headings, with those as its last record. */
static bool find_headings(struct table *table, const struct rows *rows, struct error *error)
{
    const unsigned needed = 1u << ROLE_TS | 1u << ROLE_EVENT;
    const char *start = table->at;
    uint64_t near_line = 0, line = 1;
    unsigned near_roles = 0;

    for (size_t titles = 0; *start && titles < MAX_TITLE_LINES; line++) {
        for (const char *delimiter = DELIMITERS; *start != '\n' && *delimiter; delimiter++) {
            *table = (struct table){start, *delimiter, line, .cells = table->cells};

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
static bool has_plain_time(const struct table *table)
{
    for (size_t at = 0; at < table->cells.length; at += strlen(table->cells.data + at) + 1)
        if (strcasecmp(table->cells.data + at, "ts") == 0)
            return true;
    return false;
}

static bool take_headings(struct rows *rows, const struct table *table, uint32_t *keys,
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

static bool add_row(struct rows *rows, const struct table *table, const uint32_t *keys,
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
struct widths {
    struct width {
        size_t cells;
        uint64_t line;
    } least, most;
};

/*
 * Some programs end each row with a delimiter, and people leave empty cells off its end. But where
 * the last column is empty, only the other rows show that a delimiter in a value has moved the
 * rest.
 */
static void note_width(struct widths *widths, const struct rows *rows, const struct table *table,
                       size_t columns, struct error *remark)
{
    struct width width = {table->count, table->record_line};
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

bool read_table(struct rows *rows, const char *text, struct error *remark, struct error *error)
{
    struct table table = {text};
    struct widths widths = {0};
    bool sound = find_headings(&table, rows, error);
    size_t columns = table.count;
    uint32_t *keys = xzalloc(columns * sizeof *keys);
    struct text headings = {0};

    sound = sound && take_headings(rows, &table, keys, error);
    rows->delimiter = table.delimiter;
    text_add_bytes(&headings, table.cells.data, table.cells.length);
    for (size_t size = strlen(text); sound && read_record(&table);) {
        progress_report((size_t)(table.at - text), size);
        /* Files that were joined repeat them. */
        bool are_headings = table.cells.length == headings.length &&
                            memcmp(table.cells.data, text_string(&headings), headings.length) == 0;

        if (table.is_empty || are_headings)
            continue;
        note_width(&widths, rows, &table, columns, remark);
        sound = add_row(rows, &table, keys, columns, error);
    }
    if (sound && table.problem)
        sound = fail_at(rows, table.record_line, error, "%s", table.problem);
    text_free(&headings);
    text_free(&table.cells);
    free(keys);
    return sound;
}
