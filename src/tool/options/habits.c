// SPDX-License-Identifier: MIT
#include "tool/options/habits.h"

#include "shared/base/affix.h"
#include "shared/base/list.h"
#include "tool/host/executable.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first row that fits is taken. */
static const struct {
    const char *options; /* letters and long names */
    const char *needs;   /* an option that the command must have for the advice to hold, or NULL */
    const char *advice;
} option_habits[] = {
    // clang-format off
    {"r relative-timestamps ts-diff deltatime", "call-times", "-t shows the time of each line, and -T the time in each call"},
    {"absolute-timestamps timestamps", "call-times", "use -t"},
    {"syscall-times", "call-times", "use -T"},
    {"t T r time call-times timestamp", "on-full", "times are always recorded, and flyrec report -t or -T shows them"},
    {"s string-limit", "values", "--values=N sets how much of each buffer is shown"},
    {"v verbose no-abbrev", "values", "-e all --values=all gives the most, and flyrec --version the version"},
    {"k g stack-traces call-graph", "stacks", "each call's stack is always recorded, and --stacks shows it"},
    {"s S sort summary-sort-by", "by", "the rows are sorted by time; --by groups them in other ways"},
    {"Z failed-only", "events", "use -e error"},
    {"z successful-only", "events", "-e '!error' leaves out the calls that fail"},
    {"attach tid", "pid", "use -p"},
    {"follow-forks output-separately no-inherit", "follow", "children are always followed, and their lines end in [pid N]"},
    {"summary-only", "summary", "use -c"},
    {"C", "summary", "for both, use --output-file FILE, and then flyrec stat FILE"},
    {"C", "cpu", "use --cpu"},
    {"c summary summary-only", "events", "flyrec stat sums up a trace, and flyrec -c PROGRAM a run"},
    {"o output", "parse-file", "use --parse-file FILE, or the shell's >"},
    {"o output", "no-pager", "use the shell's >"},
    {"f force", "input-file", "it needs none to read a trace"},
    {"input", "input-file", "use -i"},
    {"E env", "follow", "set variables before the command, as in: env NAME=VALUE flyrec ..."},
    {"D", "delay", "use --delay TIME"},
    {"b m mmap-pages", "buffer-size", "--buffer-size sets the size of each ring"},
    {"F freq a all-cpus", "on-full", "flyrec takes no samples: it traces every call of one program and its children"},
    {"V version", NULL, "run flyrec --version"},
    // clang-format on
};

static const struct {
    const char *commands, *advice;
} command_habits[] = {
    {"script show dump", "flyrec report prints a trace"},
    {"top attach", "flyrec -p PID shows a running program"},
    {"run start", "flyrec PROGRAM shows a run, and flyrec record PROGRAM stores it"},
    {"extract", "flyrec snapshot copies the rings of a running program"},
    {"hist", "flyrec stat sums up a trace"},
    {"timechart convert", "flyrec export writes a trace as a page, or in another format"},
};

static bool is_among(const char *words, const char *word, size_t length)
{
    for (struct list list = {.rest = words}; list_next(&list, " ");)
        if (strlen(list.item) == length && strncmp(list.item, word, length) == 0)
            return true;
    return false;
}

static bool has_option(const struct command *command, const char *name)
{
    return command_option(command, name, strlen(name));
}

const char *habit_of_option(const struct command *command, int letter, const char *name,
                            size_t length)
{
    char single = (char)letter;

    for (size_t i = 0; i < COUNT_OF(option_habits); i++)
        if (is_among(option_habits[i].options, letter ? &single : name, letter ? 1 : length) &&
            (!option_habits[i].needs || has_option(command, option_habits[i].needs)))
            return option_habits[i].advice;
    return NULL;
}

const char *habit_of_command(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(command_habits); i++)
        if (is_among(command_habits[i].commands, word, strlen(word)))
            return command_habits[i].advice;
    return NULL;
}

/* A trace may have the right to be executed too, as every file has on some file systems. */
static bool is_program(const char *word)
{
    struct stat file;
    struct error ignored;
    char start[5] = "";
    int status;

    if (stat(word, &file) != 0) {
        char *path = executable_find(word, &status, &ignored);
        bool is_found = path != NULL;

        free(path);
        return is_found;
    }

    int fd = S_ISREG(file.st_mode) && (file.st_mode & S_IXUSR) ? open(word, O_RDONLY) : -1;

    if (fd < 0)
        return false;

    bool is_read = read(fd, start, sizeof start - 1) > 0;

    close(fd);
    return is_read && (starts_with(start, "\177ELF") || starts_with(start, "#!"));
}

bool habit_check_operand(const struct command *command, const char *operand, struct error *error)
{
    if (command->runs_a_program || !has_option(command, "input-file") || !is_program(operand))
        return true;
    return fail(error, "%s is a program, not a trace.dat file; run %s", operand,
                has_option(command, "by") ? "flyrec -c PROGRAM, or flyrec record PROGRAM first"
                                          : "flyrec record PROGRAM first");
}
