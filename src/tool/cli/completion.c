// SPDX-License-Identifier: MIT
#include "shared/base/affix.h"
#include "shared/base/list.h"
#include "tool/analysis/job_traces.h"
#include "tool/cli/candidates.h"
#include "tool/cli/commands.h"
#include "tool/cli/help.h"
#include "util/alloc.h"

#include <stdlib.h>
#include <unistd.h>

/* What the words of a command line say about the one being typed. */
struct typed_line {
    const struct command *command;
    char **typed;
    const struct option_row *awaiting; /* the option whose value that word is, or NULL */
    char **program;                    /* the traced program, if it comes before that word */
    const char *trace;                 /* the first that is named, before or after it; or NULL */
    bool takes_options, follows_operand;
};

/* `word` is --NAME, --NAME=... or letters. Of those, it gives the last, unless that is a value. */
static const struct option_row *option_in(const struct command *command, const char *word)
{
    const struct option_row *row = NULL;

    if (word[1] == '-')
        return command_option(command, word + 2, strcspn(word + 2, "="));
    while (*++word) {
        struct option_cursor cursor = {.command = command};

        if (row && row->value)
            return NULL;
        while ((row = option_next(&cursor)) && row->letter != *word)
            continue;
    }
    return row;
}

static bool is_named(const struct option_row *row, const char *name)
{
    return row && strcmp(row->name, name) == 0;
}

static void read_line(struct typed_line *line, char **word)
{
    for (bool takes_options = true; *word; word++) {
        const struct option_row *row;
        const char *value = NULL;

        if (word == line->typed) {
            line->takes_options = takes_options;
        } else if (takes_options && **word == '-') {
            takes_options = strcmp(*word, "--") != 0;
            row = option_in(line->command, *word);
            if (strchr(*word, '='))
                value = strchr(*word, '=') + 1;
            else if (row && row->value && !row->implied && word[1])
                value = *++word;
            if (word == line->typed)
                line->awaiting = row;
            else if (!line->trace && is_named(row, "input-file"))
                line->trace = value;
        } else if (line->command->runs_a_program) {
            line->program = word < line->typed ? word : NULL;
            return;
        } else {
            line->follows_operand |= word < line->typed;
            line->trace = line->trace ? line->trace : *word;
        }
    }
}

/* The trace that the command would read, on the heap. Of a job's, it is the first. */
static char *trace_of(const struct typed_line *line)
{
    const char *home = getenv("HOME");
    glob_t found;

    if (line->trace && home && starts_with(line->trace, "~/"))
        return xasprintf("%s%s", home, line->trace + 1);
    if (line->trace)
        return xstrdup(line->trace);
    if (access(DEFAULT_TRACE, F_OK) == 0 || glob(JOB_TRACES, 0, NULL, &found) != 0)
        return xstrdup(DEFAULT_TRACE);

    char *first = xstrdup(found.gl_pathv[0]);

    globfree(&found);
    return first;
}

static void offer_options(const struct command *command, const struct candidates *candidates)
{
    for (struct option_cursor cursor = {.command = command}; option_next(&cursor);) {
        char *name = xasprintf("--%s", cursor.row->name);

        candidates_offer(candidates, name, cursor.row->help);
        free(name);
    }
}

static void offer_pids(const struct command *command, const struct candidates *candidates)
{
    if (command == &recover_command)
        candidates_of_arena_pids(candidates);
    else
        candidates_of_running_pids(candidates);
}

static bool skip(struct candidates *candidates, const char *prefix)
{
    bool is_there = starts_with(candidates->item, prefix);

    candidates->item += is_there ? strlen(prefix) : 0;
    return is_there;
}

/* Moves to a list's last item. Within a C++ name's brackets, a comma separates none. */
static void skip_earlier_items(struct candidates *candidates)
{
    size_t depth = 0;

    for (const char *c = candidates->item; *c; c++)
        if (*c == '<' || *c == '(')
            depth++;
        else if (depth && (*c == '>' || *c == ')'))
            depth--;
        else if (!depth && *c == ',')
            candidates->item = c + 1;
}

/* The value begins at the candidates' item. In a list, only the last item is completed. */
static void offer_values(const struct typed_line *line, const struct option_row *row,
                         struct candidates candidates)
{
    bool takes_calls = is_named(row, "events") || is_named(row, "trace");
    char *trace = trace_of(line);

    if (strcmp(row->value, "FILE") == 0 || strcmp(row->value, "DIR") == 0 ||
        strcmp(row->value, "OUT") == 0)
        text_add(candidates.out, ":files\n");
    if (is_named(row, "events") && !skip(&candidates, "trace="))
        candidates_offer(&candidates, "trace=", "");
    skip_earlier_items(&candidates);
    if (takes_calls || is_named(row, "kernel"))
        skip(&candidates, "!");
    if (takes_calls && !skip(&candidates, "%"))
        candidates_of_functions(&candidates);
    if (is_named(row, "kernel"))
        candidates_of_kernels(&candidates, trace);
    if (is_named(row, "pid") && row->kind == OPTION_LIST)
        candidates_of_traced_pids(&candidates, trace);
    else if (is_named(row, "pid"))
        offer_pids(line->command, &candidates);
    for (struct list list = {.rest = row->choices}; list_next(&list, "|");)
        candidates_offer(&candidates, list.item, "");
    free(trace);
}

static void offer_commands(const struct candidates *candidates)
{
    for (const struct command *const *each = commands; *each; each++)
        candidates_offer(candidates, (*each)->name, (*each)->purpose);
}

static void offer_operands(const struct typed_line *line, const struct candidates *candidates)
{
    const struct command *command = line->command;

    if (!line->follows_operand &&
        starts_with(command->operands + strspn(command->operands, "["), "PID"))
        offer_pids(command, candidates);
    text_add(candidates->out, command->runs_a_program ? ":programs\n" : ":files\n");
}

void help_complete(char **words, size_t typed, struct text *out)
{
    size_t count = 0;

    while (words[count])
        count++;
    if (!count)
        return;
    typed = min_u64(typed, count - 1);

    const struct command *named = typed ? command_named(words[0]) : NULL;
    struct typed_line line = {.command = named ? named : &trace_command, .typed = words + typed};
    struct candidates candidates = {.word = words[typed], .item = words[typed], .out = out};
    const char *word = words[typed], *equals = strchr(word, '=');
    const struct option_row *row = *word == '-' && equals ? option_in(line.command, word) : NULL;

    read_line(&line, words + (named != NULL));
    if (strpbrk(word, "\t\n"))
        return;
    if (typed && strcmp(words[0], "help") == 0) {
        offer_commands(&candidates);
    } else if (line.program) {
        text_printf(out, ":command %d\n", (int)(line.program - words));
    } else if (line.awaiting) {
        offer_values(&line, line.awaiting, candidates);
    } else if (line.takes_options && row && row->value) {
        candidates.item = equals + 1;
        offer_values(&line, row, candidates);
    } else if (line.takes_options && *word == '-') {
        offer_options(line.command, &candidates);
    } else {
        if (!typed)
            offer_commands(&candidates);
        if (typed || *word)
            offer_operands(&line, &candidates);
    }
}
