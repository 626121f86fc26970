// SPDX-License-Identifier: MIT
#include "cli/job.h"
#include "cli/options.h"
#include "collect/executable.h"
#include "util/io.h"
#include "util/progress.h"
#include "util/spelling.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

const struct command *const commands[] = {
    &trace_command,    &record_command,  &report_command,
    &stat_command,     &info_command,    &leaks_command,
    &diff_command,     &check_command,   &capture_command,
    &replay_command,   &list_command,    &level_command,
    &snapshot_command, &recover_command, &env_command,
    &export_command,   &import_command,  &merge_command,
    &redact_command,   &doctor_command,  NULL,
};

static const struct command *command_named(const char *name)
{
    for (const struct command *const *command = commands; name && *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}

static int print(struct text *text, int fd, int status)
{
    if (!write_all(fd, text->data, text->length)) {
        say("cannot write the output: %s", strerror(errno));
        status = EXIT_BAD_INPUT;
    }
    text_free(text);
    return status;
}

/* Without a command, the help is an overview, and then that of the default one. */
static int print_help(const struct command *command, int fd, int status)
{
    struct text out = {0};

    if (!command) {
        text_add(&out, "flyrec: strace and a flight recorder for accelerator programs\n\n"
                       "usage: flyrec [trace] [OPTIONS] [--] PROGRAM...\n"
                       "       flyrec COMMAND [OPTIONS] ...\n\nCommands:\n");
        for (const struct command *const *each = commands; *each; each++)
            text_printf(&out, "  %-10s%s\n", (*each)->name, (*each)->purpose);
        text_add(&out, "\nSee flyrec COMMAND --help for each. Those of trace follow.\n");
        command = &trace_command;
    } else {
        text_printf(&out, "flyrec %s: %s\n\nusage: flyrec %s [OPTIONS] %s\n\n%s\n", command->name,
                    command->purpose, command->name, command->operands, command->details);
    }
    text_add(&out, "\nOptions:\n");
    options_describe(command, &out);
    text_printf(&out, "\nExamples:\n%s", command->examples);
    return print(&out, fd, status);
}

static int print_version(void)
{
    struct text out = {0};

    text_add(&out, "flyrec " FLYREC_VERSION "\n");
    return print(&out, STDOUT_FILENO, 0);
}

/* A first word that is no command is a program to trace, unless there is no such program either. */
static bool is_mistyped_command(const char *word)
{
    struct spelling spelling = {word, strlen(word)};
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

/* Otherwise the arena or the trace could get the number of standard error, and be written to. */
static void occupy_closed_descriptors(void)
{
    int fd;

    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

static int run(const struct command *command, struct request *request)
{
    bool starts_program = (command->bit & RUNS_A_PROGRAM) && !request->pid && !request->input_file;
    int status = starts_program ? job_step_aside(request) : 0;

    if (command->bit & (FOR_IMPORT | FOR_MERGE | FOR_RECOVER))
        progress_begin(command->name);
    status = status ? status : command->run(request);
    progress_end();
    return status;
}

int main(int argc, char **argv)
{
    occupy_closed_descriptors();
    if (argc < 2)
        return print_help(NULL, STDERR_FILENO, EXIT_BAD_INPUT);
    if (strcmp(argv[1], "help") == 0)
        return print_help(command_named(argv[2]), STDOUT_FILENO, 0);

    const struct command *named = command_named(argv[1]);
    const struct command *command = named ? named : &trace_command;
    struct request request;
    struct error error;
    int status = EXIT_BAD_INPUT;

    if (!named && is_mistyped_command(argv[1]))
        return EXIT_NOT_FOUND;
    if (!options_parse(command, argv + (named ? 2 : 1), &request, &error))
        say("%s", error.message);
    else if (request.help)
        status = print_help(named, STDOUT_FILENO, 0);
    else if (request.version)
        status = print_version();
    else
        status = run(command, &request);
    request_free(&request);
    return status;
}
