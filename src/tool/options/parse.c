// SPDX-License-Identifier: MIT
#include "tool/options/parse.h"

#include "tool/options/habits.h"
#include "util/alloc.h"
#include "util/spelling.h"
#include "util/text.h"

#include <assert.h>
#include <getopt.h>
#include <stdlib.h>

#define MAX_OPTIONS 96
#define FIRST_LONG_CODE 256 /* what getopt_long() returns for the first row; letters are below */
#define OPERAND_CODE 1

struct option_parser {
    struct invocation *invocation;
    const struct command *const *others;
    struct option_cursor options[MAX_OPTIONS];
    struct option longs[MAX_OPTIONS + 1];
    struct text letters;
    const struct option_row *operand_option;
    const char *operand_value;
};

static void describe_to_getopt(struct option_parser *parser)
{
    struct option_cursor cursor = {.command = parser->invocation->command};

    /* "-" returns operands in order, ":" leaves error messages to us, and "1" admits -1. */
    text_add(&parser->letters, "-:1");
    for (int i = 0; option_next(&cursor); i++) {
        const struct option_row *row = cursor.row;

        assert(i < MAX_OPTIONS);
        parser->options[i] = cursor;
        parser->longs[i] = (struct option){.name = row->name,
                                           .has_arg = !row->value    ? no_argument
                                                      : row->implied ? optional_argument
                                                                     : required_argument,
                                           .val = FIRST_LONG_CODE + i};
        if (row->letter)
            text_printf(&parser->letters, "%c%s", row->letter, row->value ? ":" : "");
    }
}

/* NULL if the command has no such option. */
static const struct option_cursor *option_of_code(const struct option_parser *parser, int code)
{
    for (int i = 0; code && parser->longs[i].name; i++)
        if (parser->longs[i].val == code || parser->options[i].row->letter == code)
            return &parser->options[i];
    return NULL;
}

/* Fails, naming the commands that have the option, if any has. `letter` is 0 for a long one. */
static bool is_unknown_to_all(const struct option_parser *parser, const struct spelling *name,
                              int letter, struct error *error)
{
    struct text owners = {0};
    const struct option_row *found = NULL;

    for (const struct command *const *other = parser->others; other && *other; other++)
        for (struct option_cursor cursor = {.command = *other}; option_next(&cursor);)
            if (letter ? cursor.row->letter == letter
                       : cursor.row == command_option(*other, name->word, name->length)) {
                found = found ? found : cursor.row;
                text_printf(&owners, "%s%s", owners.length ? ", " : "", (*other)->name);
            }
    if (found)
        fail(error, "--%s does not apply to flyrec %s; it is for %s", found->name,
             parser->invocation->command->name, text_string(&owners));
    text_free(&owners);
    return !found;
}

/* Sets the error for an unknown option. `letter` is 0 if `word` is a long option. */
static bool refuse_unknown(const struct option_parser *parser, const char *word, int letter,
                           struct error *error)
{
    const struct command *command = parser->invocation->command;
    int length = (int)(letter ? strlen(word) : strcspn(word, "="));
    struct spelling spelling = {.word = word + strspn(word, "-")};

    spelling.length = strcspn(spelling.word, "=");
    for (struct option_cursor cursor = {.command = command}; option_next(&cursor);)
        spelling_consider(&spelling, cursor.row->name);

    /* A long option with one dash is not meant as letters. */
    bool lacks_dash = letter && spelling.nearest && spelling.distance <= 1;
    const char *advice = habit_of_option(command, letter, spelling.word, spelling.length);

    if (advice && !letter)
        return fail(error, "unknown option '%.*s'; %s", length, word, advice);
    if (advice && !lacks_dash)
        return fail(error, "unknown option '-%c'; %s", letter, advice);
    if (!lacks_dash && !is_unknown_to_all(parser, &spelling, letter, error))
        return false;
    if (spelling.nearest)
        return fail(error, "unknown option '%.*s'; did you mean --%s?", length, word,
                    spelling.nearest);
    return fail(error, "unknown option '%.*s'; see flyrec %s --help", length, word, command->name);
}

/* Returns "list,more", which the invocation owns; or `more` if `list` is NULL. */
static const char *join(struct invocation *invocation, const char *list, const char *more)
{
    if (!list)
        return more;
    return *APPEND(invocation->own_values, invocation->own_value_count) =
               xasprintf("%s,%s", list, more);
}

static bool blame_row(const struct option_row *row, const struct error *cause, struct error *error)
{
    return row->letter ? fail(error, "-%c: %s", row->letter, cause->message)
                       : fail(error, "--%s: %s", row->name, cause->message);
}

/* Replaces `value` with the row's plain form of it, which the invocation owns. */
static bool rewrite(struct invocation *invocation, const struct option_row *row, const char **value,
                    struct error *error)
{
    struct text plain = {0};
    struct error cause;
    bool is_sound = row->rewrite(*value, &plain, &cause);

    *value = text_string(&plain);
    *APPEND(invocation->own_values, invocation->own_value_count) = plain.data;
    return is_sound || blame_row(row, &cause, error);
}

static bool set_setting(struct invocation *invocation, const struct option_row *row,
                        const char *value, struct error *error)
{
    enum setting setting = (enum setting)row->where;
    struct error cause;

    if (setting_is_list(setting))
        value = join(invocation, invocation->settings.text[setting], value);
    return settings_set(&invocation->settings, setting, value, &cause) ||
           blame_row(row, &cause, error);
}

static bool add_operand(struct invocation *invocation, const char *word, struct error *error)
{
    invocation->operands[invocation->operand_count++] = (char *)word;
    return invocation->operand_count > 1 || habit_check_operand(invocation->command, word, error);
}

static bool take_operand_option(struct option_parser *parser, const struct option_row *row,
                                const char *value, struct error *error)
{
    const struct command *command = parser->invocation->command;

    if (row->kind == OPTION_SOLE_OPERAND && !command->runs_a_program && command->max_operands > 1)
        return add_operand(parser->invocation, value, error);
    if (parser->operand_option == row)
        return fail(error, "flyrec %s takes only one --%s", command->name, row->name);
    if (parser->operand_option)
        return fail(error, "give either --%s or --%s, not both", parser->operand_option->name,
                    row->name);
    parser->operand_option = row;
    parser->operand_value = value;
    return true;
}

static bool apply(struct option_parser *parser, const struct option_cursor *option,
                  const char *value, struct error *error)
{
    struct invocation *invocation = parser->invocation;
    const struct option_row *row = option->row;
    void *target = (char *)invocation + option->command->tables[option->table].offset + row->where;
    struct option_values *repeated = target;

    if ((row->check && !row->check(value, error)) ||
        (row->rewrite && !rewrite(invocation, row, &value, error)))
        return false;
    switch (row->kind) {
    case OPTION_FLAG:
        *(bool *)target = true;
        break;
    case OPTION_IGNORED:
        break;
    case OPTION_INPUT:
        file_uses_read(invocation->files, value, "an input");
        __attribute__((fallthrough));
    case OPTION_TEXT:
        *(const char **)target = value;
        break;
    case OPTION_LIST:
        *(const char **)target = join(invocation, *(const char **)target, value);
        break;
    case OPTION_REPEATED:
        *APPEND(repeated->values, repeated->count) = value;
        break;
    case OPTION_SETTING:
        return set_setting(invocation, row, value, error);
    case OPTION_OPERAND:
    case OPTION_SOLE_OPERAND:
        return take_operand_option(parser, row, value, error);
    }
    return true;
}

/* "--values 16" is meant as "--values=16": no program or trace has such a name. */
static bool is_count_of_values(const struct option_row *row, const char *next)
{
    return row->value && row->kind == OPTION_SETTING && row->where == SETTING_VALUES && next &&
           *next && (strcmp(next, "all") == 0 || next[strspn(next, "0123456789")] == '\0');
}

/* Handles what getopt_long() has returned for `word`, other than an operand. */
static bool take_option(struct option_parser *parser, int code, const char *word, char **argv,
                        struct error *error)
{
    bool is_long = word[1] == '-', has_failed = code == '?' || code == ':';
    const struct option_cursor *option = option_of_code(parser, has_failed ? optopt : code);
    const struct option_row *row = option ? option->row : NULL;

    /* An abbreviation is refused, since a new option would break the scripts that used it. */
    if (!row || (is_long && strcspn(word + 2, "=") != strlen(row->name)))
        return refuse_unknown(parser, word, is_long ? 0 : has_failed ? optopt : code, error);
    if (has_failed)
        return row->value ? fail(error, "--%s needs a value: %s", row->name, row->value)
                          : fail(error, "--%s takes no value", row->name);
    if (!optarg && is_count_of_values(row, argv[optind]))
        optarg = argv[optind++];
    return apply(parser, option, optarg ? optarg : row->implied, error);
}

static bool take_words(struct option_parser *parser, int argc, char **argv, struct error *error)
{
    struct invocation *invocation = parser->invocation;
    const struct command *command = invocation->command;
    int next = 1;

    optind = 0; /* glibc's way to start afresh */
    for (int code;
         (code = getopt_long(argc, argv, text_string(&parser->letters), parser->longs, NULL)) != -1;
         next = optind) {
        bool is_operand =
            code == OPERAND_CODE || (command->takes_minus_one && strcmp(argv[next], "-1") == 0);

        if (is_operand ? !add_operand(invocation, argv[next], error)
                       : !take_option(parser, code, argv[next], argv, error))
            return false;
        if (is_operand && command->runs_a_program)
            break;
    }
    while (optind < argc)
        if (!add_operand(invocation, argv[optind++], error))
            return false;
    return true;
}

static bool check_operands(const struct option_parser *parser, struct error *error)
{
    struct invocation *invocation = parser->invocation;
    const struct command *command = invocation->command;
    const struct option_row *option = parser->operand_option;

    invocation->operand_option = option ? option->name : NULL;
    invocation->operand_is_from_option = option && option->kind == OPTION_SOLE_OPERAND;
    if (invocation->operand_is_from_option && invocation->operand_count)
        return fail(error, "give either --%s or %s, not both%s", option->name,
                    command->runs_a_program ? "a program" : "FILE",
                    strcmp(invocation->operands[0], "sleep") == 0 ? "; --duration TIME ends it"
                                                                  : "");
    if (option) {
        memmove(invocation->operands + 1, invocation->operands,
                invocation->operand_count++ * sizeof(char *));
        invocation->operands[0] = (char *)parser->operand_value;
    }
    if (invocation->operand_count < command->min_operands)
        return fail(error, "%s is missing; usage: flyrec %s [OPTIONS] %s",
                    command->runs_a_program ? "the program to run" : "an operand", command->name,
                    command->operands);
    return invocation->operand_count <= command->max_operands ||
           fail(error, "unexpected '%s'; usage: flyrec %s [OPTIONS] %s",
                invocation->operands[command->max_operands], command->name, command->operands);
}

static bool check_settings(const struct settings *settings, struct error *error)
{
    if (settings->critical_only && settings->text[SETTING_SUB_MODE])
        return fail(error, "--sub-mode is for --mode TRACE; CRIT always takes the quickest way "
                           "that the device has");
    if (settings_watch_for_hangs(settings) && settings_have_window(settings))
        return fail(error, "--hang cannot see a launch that begins outside --delay and --duration");
    return !settings_watch_for_hangs(settings) || settings->device_times ||
           fail(error, "--hang needs the ends of launches, which --no-device-times leaves out");
}

/*
 * Whether the FLYREC_ variables apply. They do for the commands that select launches, but not with
 * --pid, since a running program has an environment of its own.
 */
static bool reads_environment(const struct option_parser *parser)
{
    return command_option(parser->invocation->command, "kernel", strlen("kernel")) &&
           !(parser->operand_option && strcmp(parser->operand_option->name, "pid") == 0);
}

/* Protects any file that the word names from outputs: NAME, --option=NAME, -oNAME or @NAME. */
static void note_argument(struct file_uses *files, const char *word)
{
    const char *equals = strchr(word, '='), *role = "an argument of the program";

    file_uses_read(files, word, role);
    if (equals)
        file_uses_read(files, equals + 1, role);
    if (*word == '@')
        file_uses_read(files, word + 1, role);
    if (*word == '-' && word[1] && word[1] != '-')
        file_uses_read(files, word + 2, role);
}

static void note_operands(const struct invocation *invocation)
{
    bool has_program = invocation->command->runs_a_program && !invocation->operand_is_from_option;

    file_uses_read(invocation->files, "/dev/stdin", "an input");
    /* The program itself is noted once it has been found. */
    for (int i = has_program; i < invocation->operand_count; i++)
        if (has_program)
            note_argument(invocation->files, invocation->operands[i]);
        else
            file_uses_read(invocation->files, invocation->operands[i], "an input");
}

struct invocation *options_parse(const struct command *command, char **argv,
                                 const struct command *const *others, struct error *error)
{
    struct invocation *invocation = xzalloc(max_u64(command->options_size, sizeof *invocation));
    struct option_parser parser = {.invocation = invocation, .others = others};
    struct settings *settings = &invocation->settings;
    int argc = 0;

    while (argv[argc])
        argc++;
    invocation->command = command;
    invocation->operands = xzalloc((size_t)argc * sizeof *argv);
    invocation->files = xzalloc(sizeof *invocation->files);
    invocation->no_pager = !command_option(command, "no-pager", strlen("no-pager"));
    settings_init(settings);
    describe_to_getopt(&parser);

    bool is_sound = take_words(&parser, argc, argv, error);

    text_free(&parser.letters);
    if (is_sound && !invocation->help && !invocation->version)
        is_sound = check_operands(&parser, error) &&
                   (!reads_environment(&parser) || (settings_from_environment(settings, error) &&
                                                    check_settings(settings, error)));
    if (!is_sound) {
        invocation_free(invocation);
        return NULL;
    }
    note_operands(invocation);
    return invocation;
}

void invocation_free(struct invocation *invocation)
{
    while (invocation->own_value_count)
        free(invocation->own_values[--invocation->own_value_count]);
    free(invocation->own_values);
    free(invocation->operands);
    file_uses_free(invocation->files);
    free(invocation->files);
    free(invocation);
}

int command_run(const struct command *command, char **argv)
{
    struct error error;
    struct invocation *invocation = options_parse(command, argv, NULL, &error);

    if (!invocation)
        return bad_input("%s", error.message);

    int status = command->run(invocation);

    invocation_free(invocation);
    return status;
}
