// SPDX-License-Identifier: MIT
#include "tool/cli/help.h"

#include "tool/cli/commands.h"
#include "tool/cli/topics.h"
#include "tool/output/printer.h"

#include <unistd.h>

#define PLAIN_WIDTH 80
#define WIDEST 100 /* longer lines are hard to read */
#define COMMAND_COLUMN 12
#define OPTION_COLUMN 30
#define NARROW_OPTION_COLUMN 10
#define LEAST_ROOM 30 /* for an option's description beside its name */

struct help_page {
    struct text *out;
    size_t width;
};

void help_introduce(struct text *out)
{
    text_add(out, "flyrec: " HELP_SUMMARY "\n"
                  "\n"
                  "Watch an OpenCL or CUDA program, with no rebuild:\n"
                  "  flyrec ./app            each launch, with its values and its time\n"
                  "  flyrec -e all ./app     every call too\n"
                  "  flyrec -c ./app         only a summary\n"
                  "  flyrec explain ./app    follow a NaN, a crash or a hang to its line\n"
                  "\n"
                  "Record it, and ask afterwards:\n"
                  "  flyrec record ./app     write " DEFAULT_TRACE "\n"
                  "  flyrec report           print its calls and launches\n"
                  "  flyrec stat             say where the time went\n"
                  "  flyrec check            find races and misuses of the API\n"
                  "  flyrec leaks            list what was never released\n"
                  "  flyrec export           write a page for a browser\n"
                  "\n"
                  "Learn more:\n"
                  "  flyrec --help           all commands, and the options of the live view\n"
                  "  flyrec help COMMAND     one command's options, with examples\n"
                  "  flyrec doctor           why nothing was traced\n");
}

/* Help is ASCII, so a byte is a column. */
static size_t column_of(const struct help_page *page)
{
    const struct text *out = page->out;
    const char *end = out->length ? memrchr(out->data, '\n', out->length) : NULL;

    return end ? (size_t)(out->data + out->length - end - 1) : out->length;
}

/* Continues the line with the words, and ends it. An empty line in them begins a paragraph. */
static void fill(const struct help_page *page, const char *words, size_t indent)
{
    for (bool is_first = true; *words; is_first = false) {
        size_t gap = strspn(words, " \n"), length = strcspn(words + gap, " \n");
        bool begins_paragraph = strncmp(words, "\n\n", 2) == 0;

        if (begins_paragraph || (!is_first && column_of(page) + 1 + length > page->width)) {
            text_add(page->out, begins_paragraph ? "\n\n" : "\n");
            text_add_spaces(page->out, indent);
        } else if (!is_first) {
            text_add_char(page->out, ' ');
        }
        text_add_bytes(page->out, words + gap, length);
        words += gap + length;
    }
    text_add_char(page->out, '\n');
}

/* Describes the name that the line holds: beside it, or below it if the name is too long. */
static void fill_from(const struct help_page *page, size_t column, const char *words)
{
    if (column_of(page) + 2 > column)
        text_add_char(page->out, '\n');
    text_add_spaces(page->out, column - column_of(page));
    fill(page, words, column);
}

static void describe_options(const struct help_page *page, const struct command *command)
{
    size_t column =
        page->width >= OPTION_COLUMN + LEAST_ROOM ? OPTION_COLUMN : NARROW_OPTION_COLUMN;

    for (struct topic_cursor cursor = {.command = command}; topic_next_option(&cursor);) {
        const struct option_row *row = cursor.option.row;

        if (cursor.heading)
            text_printf(page->out, "\n%s:\n", cursor.heading);
        if (row->letter)
            text_printf(page->out, "  -%c, --%s", row->letter, row->name);
        else
            text_printf(page->out, "      --%s", row->name);
        if (row->value)
            text_printf(page->out, row->implied ? "[=%s]" : " %s", row->value);
        fill_from(page, column, row->help);
    }
}

/* The length of the first word of a shell's command, which quotes may hold together. */
static size_t shell_word_length(const char *word)
{
    size_t length = 0;

    for (char quote = 0; word[length] && (quote || word[length] != ' '); length++)
        if (word[length] == quote)
            quote = 0;
        else if (!quote && strchr("'\"", word[length]))
            quote = word[length];
    return length;
}

/* Breaks a long command with backslashes, so that it can still be pasted. */
static void add_command(const struct help_page *page, const char *words)
{
    text_add_char(page->out, ' ');
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = shell_word_length(words);
        if (column_of(page) + 1 + length + (words[length] ? strlen(" \\") : 0) > page->width)
            text_add(page->out, " \\\n   ");
        text_printf(page->out, " %.*s", (int)length, words);
    }
}

/* An example is a line with a command, and perhaps a remark after several spaces. */
static void add_example(const struct help_page *page, char *line)
{
    char *command = line + strspn(line, " "), *gap = strstr(command, "  ");
    const char *remark = gap ? gap + strspn(gap, " ") : NULL;
    bool fits = strlen(line) + strlen("#") <= page->width;

    if (remark)
        *gap = '\0';
    if (remark && !fits) {
        text_add(page->out, "  # ");
        fill(page, remark, strlen("  # "));
    }
    add_command(page, command);
    if (remark && fits)
        text_printf(page->out, "%*s# %s", (int)(remark - gap - 1), "", remark);
    text_add_char(page->out, '\n');
}

static void add_examples(const struct help_page *page, const char *examples)
{
    struct text copy = {0};

    text_add_terminated(&copy, examples);
    text_add(page->out, "\nExamples:\n");
    for (char *rest = copy.data, *line; (line = strsep(&rest, "\n")) && *line;)
        add_example(page, line);
    text_free(&copy);
}

static void describe_commands(const struct help_page *page)
{
    fill(page, "flyrec: " HELP_SUMMARY, 0);
    text_add(page->out, "\nusage: ");
    fill(page, "flyrec [trace] [OPTIONS] [--] PROGRAM...", COMMAND_COLUMN);
    text_add(page->out, "       flyrec COMMAND [OPTIONS] ...\n\nCommands:\n");
    for (const struct command *const *each = commands; *each; each++) {
        text_printf(page->out, "  %s", (*each)->name);
        fill_from(page, COMMAND_COLUMN, (*each)->purpose);
    }
    text_add_char(page->out, '\n');
    fill(page, "flyrec help COMMAND describes each. These are the options of trace.", 0);
}

void help_describe(const struct command *command, struct text *out)
{
    struct printer screen = {.fd = STDOUT_FILENO, .width = isatty(STDOUT_FILENO) ? 0 : PLAIN_WIDTH};
    struct help_page page = {.out = out, .width = min_u64(printer_width(&screen), WIDEST)};

    if (!command) {
        describe_commands(&page);
        command = &trace_command;
    } else {
        struct text usage = {0};

        text_printf(out, "flyrec %s: ", command->name);
        fill(&page, command->purpose, 0);
        text_printf(&usage, "usage: flyrec %s [OPTIONS]%s%s", command->name,
                    *command->operands ? " " : "", command->operands);
        text_add_char(out, '\n');
        fill(&page, text_string(&usage), COMMAND_COLUMN);
        text_free(&usage);
        text_add_char(out, '\n');
        fill(&page, command->details, 0);
    }
    describe_options(&page, command);
    add_examples(&page, command->examples);
}
