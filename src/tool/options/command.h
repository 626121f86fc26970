// SPDX-License-Identifier: MIT
/* The description of a subcommand, from which parsing, help, manual pages and completion come. */
#pragma once

#include "shared/settings/settings.h"
#include "util/file_uses.h"
#include "util/io.h"
#include "util/text.h"

#define EXIT_FINDING 1
#define EXIT_BAD_INPUT 2
#define DEFAULT_TRACE "flyrec.dat"

/* The options that all commands share. It is the first member of each command's own options. */
struct invocation {
    const struct command *command;
    char **operands; /* ends with NULL */
    int operand_count;
    bool operand_is_from_option; /* see OPTION_SOLE_OPERAND */
    const char *operand_option;  /* the name of the option that gave the first operand, or NULL */
    struct file_uses *files;     /* starts with the inputs that the command line names */
    struct settings settings;    /* the options that are passed to the traced program */
    const char *output, *colour; /* NULL unless they were given */
    bool json, quiet, no_pager, help, version;
    char **own_values; /* the parser's allocations */
    size_t own_value_count;
};

/* Says the message, and evaluates to EXIT_BAD_INPUT, for `return bad_input(...)`. */
#define bad_input(...) (say(__VA_ARGS__), EXIT_BAD_INPUT)

/* Says the error's message, and returns false. */
static inline bool say_error(const struct error *error)
{
    say("%s", error->message);
    return false;
}

/* Whether to leave out the messages that only report progress. */
static inline bool invocation_is_quiet(const struct invocation *invocation)
{
    return invocation->quiet || invocation->json;
}

/* The trace that a command with an optional FILE reads. */
static inline const char *invocation_input(const struct invocation *invocation)
{
    return invocation->operand_count ? invocation->operands[0] : DEFAULT_TRACE;
}

enum option_kind {
    OPTION_FLAG,         /* sets a bool */
    OPTION_IGNORED,      /* is accepted, and changes nothing */
    OPTION_TEXT,         /* sets a const char *, which is NULL if the option is absent */
    OPTION_INPUT,        /* like OPTION_TEXT, for a file that no output may replace */
    OPTION_LIST,         /* like OPTION_TEXT, but repeated values are joined with commas */
    OPTION_REPEATED,     /* appends to a struct option_values, which the command frees */
    OPTION_SETTING,      /* sets one of the invocation's settings */
    OPTION_OPERAND,      /* its value becomes the first operand */
    OPTION_SOLE_OPERAND, /* its value takes the place of the program, or is one more FILE */
};

struct option_values {
    const char **values;
    size_t count;
};

/* A table of options ends with {0}. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows are written in this order */
struct option_row {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what help calls the value; NULL if the option takes none */
    enum option_kind kind;
    size_t where; /* an offset in the struct that the table fills, or an enum setting */
    const char *help;
    const char *implied; /* the default for --name; only --name=VALUE gives another */
    const char *choices; /* for completion: "a|b|c" */
    bool (*check)(const char *value, struct error *error); /* optional */
    /* Optional: adds to `plain` the value that the command gets in place of the one given. */
    bool (*rewrite)(const char *value, struct text *plain, struct error *error);
};

/* Each of these sets the `kind` and `where` of a row. */
#define FLAG_IN(type, member) .kind = OPTION_FLAG, .where = offsetof(type, member)
#define TEXT_IN(type, member) .kind = OPTION_TEXT, .where = offsetof(type, member)
#define LIST_IN(type, member) .kind = OPTION_LIST, .where = offsetof(type, member)
#define INPUT_IN(type, member) .kind = OPTION_INPUT, .where = offsetof(type, member)
#define SETTING(name) .kind = OPTION_SETTING, .where = SETTING_##name

/* One table of a command's options. `offset` is added to the `where` of each of its rows. */
struct option_table {
    const struct option_row *rows;
    size_t offset;
};

#define COMMAND_MAX_TABLES 24

struct command {
    const char *name;
    const char *operands, *purpose, *details, *examples; /* for help */
    int min_operands, max_operands;
    bool runs_a_program;  /* the words after the first operand are the program's */
    bool takes_minus_one; /* -1 is an operand, and not an option */

    size_t options_size;                            /* of the command's struct of options */
    struct option_table tables[COMMAND_MAX_TABLES]; /* every command also has --json and --help */

    /* Takes the filled struct of options, and returns the exit status. */
    int (*run)(void *options);
};

/* Iterates over the options of a command. Start it as {.command = ...}. */
struct option_cursor {
    const struct command *command;
    const struct option_row *row;
    size_t table;
};

/* Moves to the command's next option, and returns it; NULL after the last. */
const struct option_row *option_next(struct option_cursor *cursor);

/* NULL if the command has no option of that name. */
const struct option_row *command_option(const struct command *command, const char *name,
                                        size_t length);

/* Puts the option's name in front of the error's message, and returns false. */
bool blame_option(const char *option, struct error *error);
