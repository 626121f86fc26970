// SPDX-License-Identifier: MIT
#include "tool/options/parse.h"

#include "shared/base/list.h"
#include "shared/events/levels.h"
#include "shared/settings/ranks.h"
#include "tool/options/option_table.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/spelling.h"

#include <stdlib.h>

/* Some options have a row for each of their meanings, one after the other. */
static const struct option_row *row_for(const struct command *command, const struct option_row *row)
{
    for (const struct option_row *each = row; each && strcmp(each->name, row->name) == 0;
         each = option_after(NULL, each))
        if (each->commands & command->bit)
            return each;
    return row;
}

static bool unknown_option(const struct command *command, const char *word, size_t length,
                           struct error *error)
{
    struct spelling spelling = {.word = word + strspn(word, "-")};

    spelling.length = strcspn(spelling.word, "=");
    for (const struct option_row *row = NULL; (row = option_after(command, row));)
        spelling_consider(&spelling, row->name);
    if (spelling.nearest)
        return fail(error, "unknown option '%.*s'; did you mean --%s?", (int)length, word,
                    spelling.nearest);
    return fail(error, "unknown option '%.*s'; see flyrec %s --help", (int)length, word,
                command->name);
}

static bool set_setting(struct request *request, const struct option_row *row, const char *value,
                        struct error *error)
{
    enum setting setting = (enum setting)row->where;
    const char *earlier = setting_is_list(setting) ? request->settings.text[setting] : NULL;
    char *list = earlier ? xasprintf("%s,%s", earlier, value) : NULL;
    struct error cause;

    if (!settings_set(&request->settings, setting, list ? list : value, &cause)) {
        free(list);
        return row->letter ? fail(error, "-%c: %s", row->letter, cause.message)
                           : fail(error, "--%s: %s", row->name, cause.message);
    }
    free(request->lists[setting]);
    request->lists[setting] = list;
    return true;
}

/* Returns the longer list, which replaces the one in `own`. */
static const char *extend(char **own, const char *list, const char *more)
{
    char *longer = xasprintf("%s,%s", list, more);

    free(*own);
    return *own = longer;
}

/* Its terms may name the trace's own events, so they are checked once that is open. */
static bool take_events(struct request *request, const char *value, struct error *error)
{
    const char **events = &request->settings.text[SETTING_EVENTS];

    if (!list_fits(value, ","))
        return fail(error, "-e: an item is longer than %d characters", LIST_ITEM_MAX);
    *events = *events ? extend(&request->lists[SETTING_EVENTS], *events, value) : value;
    return value[strspn(value, " ,")] || fail(error, "-e: the list is empty");
}

/* `attached` is the value in the option's own word, or NULL. May take the next word instead. */
static bool apply(const struct command *command, const struct option_row *row, const char *attached,
                  char ***words, struct request *request, struct error *error)
{
    row = row_for(command, row);

    const char *value = attached ? attached : row->implied;

    if (!(row->commands & command->bit))
        return fail(error, "--%s does not apply to flyrec %s", row->name, command->name);
    if (attached && !row->value)
        return fail(error, "--%s takes no value", row->name);
    if (row->target == TO_FLAG) {
        *((bool *)request + row->where) = true;
        return true;
    }
    if (!value && !(*words)[1])
        return fail(error, "--%s needs a value: %s", row->name, row->value);
    if (!value)
        value = *++*words;
    if (row->target == TO_SETTING && row->where == SETTING_EVENTS && (command->bit & CUTS))
        return take_events(request, value, error);
    if (row->target == TO_SETTING)
        return set_setting(request, row, value, error);
    if (row->where == offsetof(struct request, offsets)) {
        *APPEND(request->offsets, request->offset_count) = value;
        return true;
    }
    if (row->where == offsetof(struct request, pids) && request->pids)
        value = extend(&request->pid_list, request->pids, value);
    if (row->where == offsetof(struct request, cpus) && request->cpus)
        value = extend(&request->cpu_list, request->cpus, value);
    if (row->where == offsetof(struct request, messages.channels) && request->messages.channels)
        value = extend(&request->channel_list, request->messages.channels, value);
    if (row->where == offsetof(struct request, messages.levels) && request->messages.levels)
        value = extend(&request->lists[SETTING_LEVEL], request->messages.levels, value);
    if (row->where == offsetof(struct request, kernel_trace) && request->kernel_trace)
        value = extend(&request->kernel_trace_list, request->kernel_trace, value);
    memcpy((char *)request + row->where, &value, sizeof value);
    return true;
}

/* "--values 16" is meant as "--values=16": no program or trace has such a name. */
static bool is_count_of_values(const struct option_row *row, const char *next)
{
    return row->value && row->target == TO_SETTING && row->where == SETTING_VALUES && next &&
           *next && (strcmp(next, "all") == 0 || next[strspn(next, "0123456789")] == '\0');
}

static bool parse_long(const struct command *command, char ***words, struct request *request,
                       struct error *error)
{
    const char *word = **words, *name = word + 2;
    size_t length = strcspn(name, "=");
    const char *attached = name[length] ? name + length + 1 : NULL;

    for (const struct option_row *row = NULL; (row = option_after(NULL, row));) {
        if (strlen(row->name) != length || strncmp(row->name, name, length) != 0)
            continue;
        if (!attached && is_count_of_values(row, (*words)[1]))
            attached = *++*words;
        return apply(command, row, attached, words, request, error);
    }
    return unknown_option(command, word, length + 2, error);
}

static bool parse_letters(const struct command *command, char ***words, struct request *request,
                          struct error *error)
{
    const char *word = **words;

    for (const char *letter = word + 1; *letter; letter++) {
        const struct option_row *row = option_after(NULL, NULL);

        while (row && row->letter != *letter)
            row = option_after(NULL, row);
        if (!row)
            return unknown_option(command, word, strlen(word), error);
        if (!apply(command, row, row->value && letter[1] ? letter + 1 : NULL, words, request,
                   error))
            return false;
        if (row->value)
            break;
    }
    return true;
}

static bool check_messages(const struct message_selection *messages, struct error *error)
{
    struct error cause;

    if (!list_fits(messages->channels, ",") || !list_fits(messages->levels, ","))
        return fail(error, "an item of a list is longer than %d characters", LIST_ITEM_MAX);
    return !messages->levels || levels_check(messages->levels, &cause) ||
           fail(error, "--level: %s", cause.message);
}

/* The option and its value have left room for one more operand. */
static void make_an_operand(struct request *request, const char *value)
{
    memmove(request->operands + 1, request->operands, ++request->operand_count * sizeof(char *));
    request->operands[0] = (char *)value;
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

static bool check(const struct command *command, struct request *request, struct error *error)
{
    const char *colour = request->colour;

    if (colour && strcmp(colour, "always") != 0 && strcmp(colour, "never") != 0 &&
        strcmp(colour, "auto") != 0)
        return fail(error, "--color: '%s' is not one of always, never, auto", colour);
    if (request->by && strcmp(request->by, "site") != 0 && strcmp(request->by, "range") != 0)
        return fail(error, "--by: '%s' is neither site nor range", request->by);
    if (!check_messages(&request->messages, error) ||
        (request->ranks && !ranks_check(request->ranks, error)))
        return false;
    /* The program has its own environment; ours says nothing about it. */
    if (request->pid && command->bit == FOR_RECORD)
        return !request->operand_count || fail(error, "give either --pid or a program, not both");
    if (request->input_file && request->operand_count)
        return fail(error, "give either --input-file or %s, not both",
                    command->bit == FOR_TRACE ? "a program" : "FILE");
    if (request->parse_file && command->bit == FOR_TRACE && !request->input_file)
        return fail(
            error,
            "--parse-file needs --input-file; while a program runs, --log-file takes the text");
    if (request->input_file && command->bit == FOR_TRACE &&
        (request->output_file || request->log_file))
        return fail(error, "with --input-file, --parse-file names the output");
    if (request->pid || request->input_file)
        make_an_operand(request, request->pid ? request->pid : request->input_file);
    if (request->operand_count < command->min_operands)
        return fail(error, "%s is missing; usage: flyrec %s [OPTIONS] %s",
                    command->bit & RUNS_A_PROGRAM ? "the program to run" : "an operand",
                    command->name, command->operands);
    if (request->operand_count > command->max_operands)
        return fail(error, "unexpected '%s'; usage: flyrec %s [OPTIONS] %s",
                    request->operands[command->max_operands], command->name, command->operands);
    return !(command->bit & SELECTS) || (settings_from_environment(&request->settings, error) &&
                                         check_settings(&request->settings, error));
}

/* A program may take a file as NAME, --option=NAME, -oNAME or @NAME. */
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

static void note_inputs(const struct command *command, struct request *request)
{
    const char *named[] = {request->config_file, request->elf_file, request->source_file,
                           "/dev/stdin"};
    bool has_program = command->bit & RUNS_A_PROGRAM && !request->input_file;

    request->files = xzalloc(sizeof *request->files);
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (named[i])
            file_uses_read(request->files, named[i], "an input");
    /* The program itself is noted once it has been found. */
    for (int i = has_program; i < request->operand_count; i++)
        if (has_program)
            note_argument(request->files, request->operands[i]);
        else
            file_uses_read(request->files, request->operands[i], "an input");
}

bool options_parse(const struct command *command, char **argv, struct request *request,
                   struct error *error)
{
    bool only_operands = false;

    *request = (struct request){.operands = argv};
    settings_init(&request->settings);
    for (char **word = argv; *word; word++) {
        if (only_operands || (*word)[0] != '-' || (*word)[1] == '\0' ||
            (command->bit == FOR_LEVEL && strcmp(*word, "-1") == 0)) {
            argv[request->operand_count++] = *word;
            /* What follows a program's name is the program's. */
            only_operands |= (command->bit & RUNS_A_PROGRAM) != 0;
        } else if (strcmp(*word, "--") == 0) {
            only_operands = true;
        } else if (!((*word)[1] == '-' ? parse_long : parse_letters)(command, &word, request,
                                                                     error)) {
            return false;
        }
    }
    argv[request->operand_count] = NULL;
    if (!request->help && !request->version && !check(command, request, error))
        return false;
    note_inputs(command, request);
    return true;
}

void request_free(struct request *request)
{
    free(request->kernel_trace_list);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        free(request->lists[setting]);
    free(request->channel_list);
    free(request->pid_list);
    free(request->cpu_list);
    free(request->offsets);
    file_uses_free(request->files);
    free(request->files);
}
