// SPDX-License-Identifier: MIT
/* Tables fit their width, keep their numbers, and keep different cells different. */
#include "unit.h"

#include "tool/output/table.h"
#include "tool/output/width.h"
#include "util/alloc.h"

#include <stdlib.h>

#define ROWS 12

/* Counted without the code under test. The tests' characters of two bytes are accents. */
static size_t columns_in(const char *line)
{
    size_t width = 0;

    for (const uint8_t *at = (const uint8_t *)line; *at; at++)
        width += *at >= 0xe0 ? 2 : *at < 0x80;
    return width;
}

static char *printed(struct table_text *table, size_t width)
{
    struct printer printer = {.fd = -1, .width = width};

    unsetenv("COLUMNS");
    table_print(table, &printer);
    text_string(&printer.text);
    return printer.text.data;
}

static void assert_prints(const char *const *headings, const char *const *cells, size_t width,
                          const char *expected)
{
    struct table_text table;

    table_start(&table, headings);
    while (*cells)
        text_add(table_cell(&table), *cells++);

    char *text = printed(&table, width);

    assert_string_equal(text, expected);
    free(text);
}

TEST(wide_characters_line_up)
{
    assert_prints((const char *[]){"name", "n", NULL},
                  (const char *[]){"核函数", "1", "e\u0301", "22", NULL}, 80,
                  "name     n\n核函数   1\ne\u0301       22\n\n");
}

TEST(a_cut_keeps_what_differs)
{
    assert_prints((const char *[]){"name", "n", NULL},
                  (const char *[]){"a_long_beginning<float>_and_the_same_long_ending", "1",
                                   "a_long_beginning<short>_and_the_same_long_ending", "2",
                                   "function (/a/long/path/to/file.c:12)", "3", NULL},
                  30,
                  "name                         n\n"
                  "a_long_be...float>_and_t...  1\n"
                  "a_long_be...short>_and_t...  2\n"
                  "function...th/to/file.c:12)  3\n\n");
}

TEST(too_many_columns_go_into_parts)
{
    assert_prints((const char *[]){"name", "launches", "nothing", "failures", "unfinished", NULL},
                  (const char *[]){"k", "1", "-", "2", "3", NULL}, 25,
                  "name  launches  failures\nk            1         2\n\n"
                  "name  unfinished\nk              3\n\n");
}

TEST(folding)
{
    struct text text = {0};

    text_add(&text, "label   one two three four\nx       0123456789012345\n");
    width_fold(&text, 0, 18, 8);
    assert_string_equal(
        text_string(&text),
        "label   one two\n        three four\nx       0123456789\n        012345\n");
    text_free(&text);
}

/* Long runs of few pieces, so that the cells are alike at both ends. */
static void add_random_cell(struct text *out, size_t length, size_t row)
{
    static const char *const pieces[] = {"x", "核", "e\u0301", "😀", "..."};
    const char *piece = pieces[length % COUNT_OF(pieces)];
    size_t place = random_below(length + 1);

    for (size_t i = 0; i <= length; i++)
        if (i == place)
            text_add_char(out, (char)('A' + row));
        else
            text_add(out, piece);
}

/* The cells have no spaces, so the first word of a line is its first cell. */
static void check_lines(char *text, size_t width)
{
    const char *firsts[ROWS + 1];
    size_t count = 0;

    for (char *line; (line = strsep(&text, "\n"));) {
        assert_in_range(columns_in(line), 0, width);
        assert_in_range(count, 0, ROWS + !*line);
        if (!*line) {
            count = 0;
            continue;
        }
        line += strspn(line, " ");
        line[strcspn(line, " ")] = '\0';
        for (size_t i = 0; i < count; i++)
            assert_string_not_equal(firsts[i], line);
        firsts[count++] = line;
    }
}

TEST(random_tables)
{
    for (int round = 0; round < 400; round++) {
        const char *headings[TABLE_MAX_COLUMNS + 1] = {0};
        size_t columns = 2 + random_below(TABLE_MAX_COLUMNS - 1), width = 21 + random_below(120);
        size_t length = random_below(90), left_columns = 1 + random_below(min_u64(columns - 1, 3));
        uint64_t numbers[ROWS];
        struct table_text table;

        for (size_t i = 0; i < columns; i++)
            headings[i] = "heading";
        table_start(&table, headings);
        table.left_columns = left_columns;
        table.ends_flush_left = round % 2;
        for (size_t row = 0; row < ROWS; row++) {
            numbers[row] = (random_bits() >> round % 50) / ROWS * ROWS + row;
            for (size_t i = 0; i < columns; i++)
                if (i < left_columns || (i > left_columns && i + 1 == columns && round % 2))
                    add_random_cell(table_cell(&table), length, row);
                else
                    text_add_unsigned(table_cell(&table), numbers[row]);
        }

        char *text = printed(&table, width);

        for (size_t row = 0; row < ROWS; row++) {
            char *number = xasprintf("%llu", (unsigned long long)numbers[row]);
            size_t found = 0;

            for (const char *at = text; (at = strstr(at, number)); at += strlen(number))
                found++;
            assert_true(found >= max_u64(columns - left_columns - 1, 1));
            free(number);
        }
        check_lines(text, width);
        free(text);
    }
}

RUN(cmocka_unit_test(wide_characters_line_up), cmocka_unit_test(a_cut_keeps_what_differs),
    cmocka_unit_test(too_many_columns_go_into_parts), cmocka_unit_test(folding),
    cmocka_unit_test(random_tables))
