// SPDX-License-Identifier: MIT
#include "tool/cases/replay/command.h"
#include "tool/cases/replay/runner.h"
#include "tool/cli/commands.h"
#include "tool/cli/help.h"
#include "tool/host/executable.h"
#include "tool/options/parse.h"
#include "tool/output/terminal.h"
#include "tracedat/kernel_text.h"
#include "util/io.h"
#include "util/progress.h"
#include "util/spelling.h"

#include <stdlib.h>
#include <unistd.h>

static int print_usage(void)
{
    struct text out = {0};

    help_introduce(&out);
    write_all(STDERR_FILENO, out.data, out.length);
    text_free(&out);
    return EXIT_BAD_INPUT;
}

/* flyrec help [--man] [COMMAND], or flyrec help --complete WORD... */
static int run_help(char **words)
{
    struct text out = {0};

    if (*words && strcmp(*words, "--complete") == 0)
        help_complete(words + 1, &out);
    else if (*words && strcmp(*words, "--man") == 0)
        help_write_manual(command_named(words[1]), &out);
    else
        help_describe(command_named(*words), &out);
    return print_and_free(&out) ? 0 : EXIT_BAD_INPUT;
}

/* An unknown first word is a program to trace, unless no such program exists either. */
static bool is_mistyped_command(const char *word)
{
    struct spelling spelling = {.word = word, .length = strlen(word)};
    struct error error;
    int status;

    for (const struct command *const *command = commands; *command; command++)
        spelling_consider(&spelling, (*command)->name);
    if (!spelling.nearest || *word == '-' || strchr(word, '/'))
        return false;

    char *path = executable_find(word, &status, &error);

    if (!path)
        say("%s is not found, as a command or a program; did you mean flyrec %s?", word,
            spelling.nearest);
    free(path);
    return !path;
}

/* `named` is NULL if the command line names no command. Returns the exit status. */
static int run(struct invocation *invocation, const struct command *named, char **argv)
{
    struct text out = {0};
    struct error error;

    if (invocation->help) {
        help_describe(named, &out);
    } else if (invocation->version) {
        text_add(&out, "flyrec " FLYREC_VERSION "\n");
    } else if (replay_runs_cases(invocation)) {
        runner_exec(argv, &error);
        return bad_input("%s", error.message);
    } else {
        return invocation->command->run(invocation);
    }
    return print_and_free(&out) ? 0 : EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    occupy_closed_descriptors();
    kernel_texts_keep_child = true;
    if (argc < 2)
        return print_usage();
    if (strcmp(argv[1], "help") == 0)
        return run_help(argv + 2);

    const struct command *named = command_named(argv[1]);
    const struct command *command = named ? named : &trace_command;
    struct error error;

    if (!named && is_mistyped_command(argv[1]))
        return EXIT_NOT_FOUND;

    struct invocation *invocation =
        options_parse(command, argv + (named != NULL), commands, &error);

    if (!invocation)
        return bad_input("%s", error.message);

    int status = run(invocation, named, argv);

    progress_end();
    invocation_free(invocation);
    return status;
}
