// SPDX-License-Identifier: MIT
#include "shared/base/affix.h"
#include "tool/cli/commands.h"
#include "tool/cli/help.h"

/* `word` is --NAME, --NAME=... or -LETTER. */
static const struct option_row *option_in(const struct command *command, const char *word)
{
    if (word[1] == '-')
        return command_option(command, word + 2, strcspn(word + 2, "="));
    for (struct option_cursor cursor = {.command = command}; option_next(&cursor);)
        if (cursor.row->letter && word[1] == cursor.row->letter && !word[2])
            return cursor.row;
    return NULL;
}

static void offer_options(const struct command *command, const char *typed, struct text *out)
{
    if (typed[1] && typed[1] != '-')
        return;
    for (struct option_cursor cursor = {.command = command}; option_next(&cursor);)
        if (!typed[1] || starts_with(cursor.row->name, typed + 2))
            text_printf(out, "--%s\t%.*s\n", cursor.row->name, (int)strcspn(cursor.row->help, "\n"),
                        cursor.row->help);
}

/*
 * Offers the option's choices. Its value begins at `start` within `typed`. In a list with commas,
 * only the last item is completed.
 */
static void offer_values(const struct option_row *row, const char *typed, const char *start,
                         struct text *out)
{
    const char *item = strrchr(start, ',') ? strrchr(start, ',') + 1 : start;

    if (strcmp(row->value, "FILE") == 0 || strcmp(row->value, "DIR") == 0 ||
        strcmp(row->value, "OUT") == 0)
        text_add(out, ":files\n");
    for (const char *choice = row->choices; choice && *choice; choice += *choice == '|') {
        int length = (int)strcspn(choice, "|");

        if (strlen(item) <= (size_t)length && starts_with(choice, item))
            text_printf(out, "%.*s%.*s\t\n", (int)(item - typed), typed, length, choice);
        choice += length;
    }
}

static void offer_commands(const char *typed, struct text *out)
{
    for (const struct command *const *each = commands; *each; each++)
        if (starts_with((*each)->name, typed))
            text_printf(out, "%s\t%s\n", (*each)->name, (*each)->purpose);
}

void help_complete(char **words, struct text *out)
{
    if (!words[0])
        return;

    const struct command *named = words[1] ? command_named(words[0]) : NULL;
    const struct command *command = named ? named : &trace_command;
    const struct option_row *row;
    bool runs_a_program = command->runs_a_program, takes_options = true;
    char **word = words + (named != NULL);

    for (; word[1]; word++) {
        if (!takes_options || **word != '-') {
            if (!runs_a_program)
                continue;
            text_printf(out, ":command %d\n", (int)(word - words));
            return;
        }
        takes_options = strcmp(*word, "--") != 0;
        row = option_in(command, *word);
        if (row && row->value && !row->implied && !strchr(*word, '=') && !(++word)[1]) {
            offer_values(row, *word, *word, out);
            return;
        }
    }
    if (takes_options && **word == '-') {
        if (!strchr(*word, '='))
            offer_options(command, *word, out);
        else if ((row = option_in(command, *word)) && row->value)
            offer_values(row, *word, strchr(*word, '=') + 1, out);
        return;
    }
    if (word == words)
        offer_commands(*word, out);
    if (word != words || **word)
        text_add(out, runs_a_program ? ":programs\n" : ":files\n");
}
