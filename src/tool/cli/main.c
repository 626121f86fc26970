// SPDX-License-Identifier: MIT
#include "shared/base/affix.h"
#include "tool/cases/replay/command.h"
#include "tool/cases/replay/runner.h"
#include "tool/cli/commands.h"
#include "tool/cli/help.h"
#include "tool/host/executable.h"
#include "tool/options/habits.h"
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

/* NULL if no command's name is near the word. */
static const char *nearest_command(const char *word)
{
    struct spelling spelling = {.word = word, .length = strlen(word)};

    for (const struct command *const *command = commands; *command; command++)
        spelling_consider(&spelling, (*command)->name);
    spelling_consider(&spelling, "help");
    spelling_consider(&spelling, "version");
    return spelling.nearest;
}

/* flyrec help [--man] [COMMAND], or flyrec help --complete[=N] WORD... */
static int run_help(char **words)
{
    struct text out = {0};
    bool wants_manual = *words && strcmp(*words, "--man") == 0;
    const char *topic = words[wants_manual], *nearest = topic ? nearest_command(topic) : NULL;
    const struct command *command = command_named(topic);

    if (*words && starts_with(*words, "--complete")) {
        const char *equals = strchr(*words, '=');

        help_complete(words + 1, equals ? strtoul(equals + 1, NULL, 10) : SIZE_MAX, &out);
    } else if (topic && !command && *topic != '-' && strcmp(topic, "help") != 0) {
        return nearest ? bad_input("there is no command '%s'; did you mean %s?", topic, nearest)
                       : bad_input("there is no command '%s'; flyrec --help lists them", topic);
    } else {
        (wants_manual ? help_write_manual : help_describe)(command, &out);
    }
    return print_and_free(&out) ? 0 : EXIT_BAD_INPUT;
}

static bool is_program(const char *word)
{
    struct error error;
    int status;
    char *path = executable_find(word, &status, &error);
    bool is_found = path != NULL;

    free(path);
    return is_found;
}

/*
 * An unknown first word is a program to trace, unless no such program exists either. Two of perf's
 * commands are also programs that nobody means to trace.
 */
static bool is_mistyped_command(const char *word)
{
    const char *advice = habit_of_command(word), *nearest = nearest_command(word);

    if (strcmp(word, "script") == 0 || strcmp(word, "top") == 0)
        say("there is no command '%s'; %s, and flyrec -- %s traces the program of that name", word,
            advice, word);
    else if ((!advice && !nearest) || *word == '-' || strchr(word, '/') || is_program(word))
        return false;
    else if (advice)
        say("%s is not found, as a command or a program; %s", word, advice);
    else
        say("%s is not found, as a command or a program; did you mean flyrec %s?", word, nearest);
    return true;
}

/* `named` is NULL if the command line names no command. Returns the exit status. */
static int run(struct invocation *invocation, const struct command *named, char **argv)
{
    const struct command *late = named ? NULL : command_named(invocation->operands[0]);
    struct text out = {0};
    struct error error;

    if (invocation->help) {
        help_describe(named ? named : late, &out);
    } else if (invocation->version) {
        text_add(&out, "flyrec " FLYREC_VERSION "\n");
    } else if (late && !invocation->operand_is_from_option && !is_program(late->name)) {
        return bad_input("the command comes before its options: flyrec %s [OPTIONS] %s", late->name,
                         late->operands);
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
    if (argc == 2 && strcmp(argv[1], "version") == 0)
        argv[1] = "--version";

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
