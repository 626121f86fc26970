// SPDX-License-Identifier: MIT
#include "cli/options.h"

#include "schema/levels.h"
#include "schema/list.h"
#include "schema/ranks.h"
#include "util/alloc.h"
#include "util/spelling.h"

#include <stdlib.h>

#define RECORDS (FOR_TRACE | FOR_RECORD | FOR_ENV)
#define INSTRUMENTS (RECORDS | FOR_CAPTURE)
#define SELECTS_CALLS (RECORDS | FOR_REPORT | FOR_STAT | FOR_EXPORT)
#define COMPARES (FOR_REPLAY | FOR_DIFF)
#define SELECTS (SELECTS_CALLS | FOR_CAPTURE | COMPARES)
#define SHOWS_VALUES (RECORDS | FOR_REPORT)
#define LISTS (FOR_TRACE | FOR_REPORT)
#define READS (FOR_REPORT | FOR_STAT | FOR_INFO | FOR_LEAKS | FOR_DIFF | FOR_CHECK)
#define WRITES (FOR_RECORD | FOR_RECOVER | FOR_SNAPSHOT)
#define TAKES_A_PID (FOR_RECOVER | FOR_SNAPSHOT | FOR_LEVEL | FOR_LIST)
#define STARTS (FOR_TRACE | FOR_RECORD)
#define DECODES (FOR_TRACE | FOR_REPORT | FOR_STAT)
#define CUTS (FOR_REPORT | FOR_STAT | FOR_EXPORT)
#define COMPOSES (FOR_IMPORT | FOR_MERGE)
#define EVERY (~0u)

enum target {
    TO_SETTING,
    TO_FLAG,
    TO_STRING,
};

struct option_row {
    const char *name;
    char letter;
    const char *value;   /* how help calls it; NULL if it takes none */
    const char *implied; /* used if none is attached; then the next word is never taken */
    unsigned commands;
    enum target target;
    size_t where; /* an enum setting, or an offset in struct request */
    const char *help;
};

// clang-format off
#define SETTING(name) TO_SETTING, SETTING_##name
#define FLAG(member) TO_FLAG, offsetof(struct request, member)
#define STRING(member) TO_STRING, offsetof(struct request, member)

static const struct option_row rows[] = {
    {"output", 'o', "FILE", NULL, FOR_TRACE | WRITES, STRING(output),
     "write to FILE; expands %p (pid), %h (host), %r (rank), %q{VAR}"},
    {"output", 'o', "DIR", NULL, FOR_CAPTURE, STRING(output),
     "the folder; expands %p (pid), %h (host), %r (rank), %q{VAR}"},
    {"output", 'o', "OUT", NULL, FOR_REDACT, STRING(output), "write the copy to OUT"},
    {"output", 'o', "OUT", NULL, COMPOSES, STRING(output), "write the trace to OUT; an older one becomes OUT.old"},
    {"output", 'o', "OUT", NULL, FOR_EXPORT, STRING(output), "the file to write; for csv, or one for each rank, a folder"},
    {"format", 0, "F", NULL, FOR_EXPORT, STRING(format), "html, perfetto, chrome, sqlite or csv"},
    {"gzip", 0, NULL, NULL, FOR_EXPORT, FLAG(gzip), "compress it"},
    {"rank", 0, "N[-M],...", NULL, RUNS_A_PROGRAM | FOR_STAT | FOR_EXPORT, STRING(ranks), "only these ranks of a job"},
    {"output-file", 0, "FILE", NULL, STARTS, STRING(output_file), "write a trace to FILE, as record -o does"},
    {"log-file", 0, "FILE", NULL, STARTS | FOR_REDACT, STRING(log_file), "write the text of flyrec report to FILE as well"},
    {"config-file", 0, "FILE", NULL, STARTS, STRING(config_file), "JSON with size caps, and threads' priorities and cores"},
    {"input-file", 0, "FILE", NULL, DECODES | FOR_INFO | FOR_DOCTOR | FOR_REDACT, STRING(input_file), "read this trace"},
    {"parse-file", 0, "FILE", NULL, DECODES, STRING(parse_file), "write the text of a trace that is read to FILE"},
    {"elf-file", 0, "FILE", NULL, DECODES | FOR_RECORD | FOR_DOCTOR, STRING(elf_file),
     "take formats from the image that a freestanding device ran"},
    {"dataset", 0, "NAME", NULL, FOR_CAPTURE, STRING(dataset),
     "the name of this set of cases; or LD_KERNEL_SUBDIR_PREFIX"},
    {"dataset", 0, "NAME", NULL, COMPARES, STRING(dataset), "only this set of cases"},
    {"last", 0, "N", NULL, FOR_CAPTURE, STRING(last),
     "keep the newest N launches, and save the inputs of each\nbefore it runs"},
    {"max-size", 0, "SIZE", NULL, FOR_CAPTURE, STRING(max_size), "the size budget: the most that it may write (4G)"},
    {"at", 0, "TIME|peak", NULL, FOR_LEAKS, STRING(at), "what was live at that time, or when most was"},
    {"rtol", 0, "X", NULL, COMPARES, STRING(rtol), "floating-point values may differ by X times the expected one,"},
    {"atol", 0, "X", NULL, COMPARES, STRING(atol), "plus X,"},
    {"ulp", 0, "N", NULL, COMPARES, STRING(ulp), "or by N units in the last place"},
    {"build-options", 0, "TEXT", NULL, FOR_REPLAY, STRING(build_options),
     "in place of the captured ones, of which -D, -I and -cl-std stay"},
    {"device", 0, "N|NAME", NULL, FOR_REPLAY, STRING(device),
     "by number from 0, or by a part of its or its platform's name"},
    {"device", 0, "N|NAME|PCI", NULL, RECORDS | FOR_DOCTOR, SETTING(DEVICE),
     "only this device's launches and transfers: its number from 0,\na part of its name, or its PCI address"},
    {"repeat", 0, "N", NULL, FOR_REPLAY, STRING(repeat), "run each N times: time it, and flag results that vary"},
    {"timeout", 0, "TIME", NULL, FOR_REPLAY, STRING(timeout), "for a build, or for one run (60s)"},
    {"strict", 0, NULL, NULL, FOR_REPLAY, FLAG(strict), "exit with 1 if a case is unsupported, too"},
    {"junit", 0, "FILE", NULL, FOR_REPLAY, STRING(junit), "write the results as JUnit's XML too"},
    {"emit", 0, "DIR", NULL, FOR_REPLAY, STRING(emit),
     "do not run, but write each case as a C program with .npy files"},
    {"layout", 0, "c|gputrace", NULL, FOR_REPLAY, STRING(layout), "with --emit, gputrace writes kernel_test_data instead"},
    {"layout", 0, NULL, NULL, FOR_INFO, FLAG(walks_layout), "list its sections, pages and records, with their offsets"},
    {"check", 0, NULL, NULL, FOR_INFO, FLAG(checks), "name the first thing that is wrong with it"},
    {"offset", 0, "[FILE=]TIME", NULL, FOR_MERGE, STRING(offsets),
     "add TIME to FILE's times to get the first file's: -1.5s, 20us"},
    {"encoding", 0, "NAME", NULL, FOR_IMPORT, STRING(encoding), "of a file without a byte-order mark (UTF-8): CP1252..."},
    {"decimal", 0, "point|comma", NULL, FOR_IMPORT, STRING(decimal), "the decimal mark, where 1,234 leaves it open"},
    {"time-unit", 0, "ns|us|ms|s", NULL, FOR_IMPORT, STRING(time_unit), "of the times that have none"},
    {"date-order", 0, "dmy|mdy", NULL, FOR_IMPORT, STRING(date_order), "what 01/02/2024 means"},
    {"uncompressed", 0, NULL, NULL, COMPOSES, FLAG(uncompressed), "do not compress the trace"},
    {"from", 0, "TIME", NULL, CUTS, STRING(from), "only from this time: 12.5 (seconds), 12500ms, or +2s from\nthe first event; a whole number is nanoseconds"},
    {"to", 0, "TIME", NULL, CUTS, STRING(to), "only up to this time"},
    {"cpu", 0, "N[-M],...", NULL, CUTS, STRING(cpus), "only these CPUs; in a recording, these streams"},
    {"pid", 'p', "N[-M],...", NULL, CUTS, STRING(pids), "only these processes or threads"},
    {"pid", 'p', "PID", NULL, FOR_RECORD, STRING(pid), "record a running program that has an arena"},
    {"pid", 'p', "PID", NULL, TAKES_A_PID, STRING(pid), "the same as the operand PID"},
    {"kernel-trace", 0, "NAME,...", NULL, FOR_RECORD | FOR_SNAPSHOT | FOR_LEVEL, STRING(kernel_trace),
     "these traces of kernel drivers, from flyrec.ko"},
    {"delay", 0, "TIME", NULL, RECORDS, SETTING(DELAY), "begin after 10s, 500ms, 5m..."},
    {"duration", 0, "TIME", NULL, RECORDS, SETTING(DURATION), "stop after that long; the program runs on"},
    {"hang", 0, "TIME", NULL, STARTS, SETTING(HANG),
     "if a launch takes that long, end the program, and show each\nwork-item's last trace point"},
    {"mode", 0, "TRACE|CRIT", NULL, SELECTS_CALLS, SETTING(MODE),
     "everything; or only errors, faults and lifecycle changes"},
    {"sub-mode", 0, "DBUF|COMCH", NULL, RECORDS, SETTING(SUB_MODE),
     "trace points go to device memory, read after each launch; or\nto host memory, read live (the default, where that works)"},
    {"items", 0, "N[-M][xN...]", NULL, SELECTS_CALLS, SETTING(ITEMS), "only the trace points of these work-items"},
    {"device-buffer", 0, "SIZE", NULL, RECORDS, SETTING(DEVICE_BUFFER), "the room for a device's trace points (25M)"},
    {"arena", 0, "ID", NULL, FOR_RECOVER, STRING(arena), "this one of several in a dump, not the newest"},
    {"summary", 'c', NULL, NULL, FOR_TRACE, FLAG(summary), "print only the summary, at the end"},
    {"commands", 0, NULL, NULL, FOR_STAT, FLAG(commands), "a row for each command, with its counters and its latency"},
    {"by", 0, "site|range", NULL, FOR_STAT, STRING(by), "launches by their call site, or by the ranges that they are in"},
    {"stacks", 0, NULL, "1", RECORDS, SETTING(STACKS), "the native stack of each command and allocation"},
    {"on", 0, "TRIGGER,...", NULL, RUNS_A_PROGRAM, SETTING(ON), "save an incident at nan, error, oom or hang=TIME"},
    {"histogram", 0, NULL, NULL, FOR_STAT, FLAG(histogram), "--commands, and a histogram of each one's latencies"},
    {"events", 'e', "LIST", NULL, SELECTS_CALLS, SETTING(EVENTS),
     "calls, by name, glob or class: all, kernel, memory, transfer,\n"
     "allocation, sync, build, argument, query, setup, log, device,\noffload, error; !X leaves out; of other traces, NAME or SYSTEM"},
    {"level", 0, "[NAME=]N,...", NULL, RECORDS, SETTING(LEVEL), "set the levels of channels: 0 to 7, or off"},
    {"level", 0, "[NAME=]N,...", NULL, FOR_REPORT | FOR_STAT, STRING(messages.levels),
     "of channels' events, only those up to this level"},
    {"channel", 0, "GLOB,...", NULL, LISTS | FOR_STAT, STRING(messages.channels),
     "of channels' events, only those of these"},
    {"kernel", 0, "GLOB,...", NULL, SELECTS, SETTING(KERNEL), "only launches of these kernels"},
    {"launch", 0, "N[-M],...", NULL, SELECTS, SETTING(LAUNCH),
     "only these launches, counted for each kernel from 1"},
    {"values", 0, "N|all", "8", SHOWS_VALUES, SETTING(VALUES), "the first N values of each buffer (8)"},
    {"no-values", 0, NULL, "0", SHOWS_VALUES, SETTING(VALUES), "no contents of buffers"},
    {"when", 0, "before|after", NULL, SHOWS_VALUES, SETTING(WHEN),
     "values only before, or only after, a launch"},
    {"show-const", 0, NULL, "1", SHOWS_VALUES, SETTING(SHOW_CONST),
     "repeat const buffers after a launch"},
    {"hash", 0, NULL, "1", INSTRUMENTS, SETTING(HASH), "a digest of each buffer before and after each launch, for diff"},
    {"nan", 0, NULL, "1", INSTRUMENTS, SETTING(NAN), "find the first launch that writes a NaN or an infinity"},
    {"nan", 0, NULL, NULL, FOR_REPORT, FLAG(nan_only), "only what --nan found when it was recorded"},
    {"type", 0, "KERNEL:ARG=TYPE", NULL, SHOWS_VALUES | FOR_CAPTURE | COMPARES, SETTING(TYPE),
     "take an argument, by name or index, as TYPE: int, float4, bf16..."},
    {"transfer-type", 0, "TYPE", NULL, SHOWS_VALUES, SETTING(TRANSFER_TYPE),
     "show the values of transfers as TYPE"},
    {"null-buffer", 0, "N,...", NULL, SHOWS_VALUES, SETTING(NULL_BUFFER),
     "show buffer #N, a dummy, as NULL"},
    {"names-only", 0, NULL, NULL, LISTS, FLAG(names_only), "launches without their arguments"},
    {"time", 't', NULL, NULL, LISTS, FLAG(times), "the time of each line, and how long calls took"},
    {"source", 0, NULL, NULL, LISTS, FLAG(source), "the file and line of each trace point"},
    {"source", 0, "FILE", NULL, FOR_REPLAY, STRING(source_file), "test this source in place of the captured program"},
    {"no-device-times", 0, NULL, "0", INSTRUMENTS, SETTING(DEVICE_TIMES),
     "do not watch commands end: cheaper, but a hang has no suspect"},
    {"sync", 0, NULL, "1", INSTRUMENTS, SETTING(SYNC), "finish each launch before the program goes on"},
    {"clock", 0, "ordered|fast", NULL, RECORDS, SETTING(CLOCK),
     "fast may swap events of two threads by under a microsecond"},
    {"clock", 0, "NAME", NULL, FOR_IMPORT, STRING(trace_clock), "what the times count, for merge: mono_raw, realtime..."},
    {"on-full", 0, "POLICY", NULL, RECORDS, SETTING(ON_FULL),
     "when a ring is full: wait (the default), drop or overwrite"},
    {"buffer-size", 0, "SIZE", NULL, INSTRUMENTS, SETTING(BUFFER_SIZE),
     "the most that each thread's ring may hold (2M)"},
    {"arena-size", 0, "SIZE", NULL, INSTRUMENTS, SETTING(ARENA_SIZE), "the most that all rings may hold (16M)"},
    {"follow", 'f', NULL, NULL, RUNS_A_PROGRAM, FLAG(follow), "follow children, as is always done"},
    {"export", 0, NULL, NULL, FOR_ENV, FLAG(export), "begin each line with export, for eval"},
    {"remove", 0, NULL, NULL, FOR_RECOVER, FLAG(remove), "remove the arena once the trace is written"},
    {"json", 0, NULL, NULL, EVERY, FLAG(json), "print JSON"},
    {"quiet", 'q', NULL, NULL, FOR_EXPORT | WRITES | COMPOSES | FOR_TRACE | FOR_CAPTURE | FOR_REDACT, FLAG(quiet), "do not say what was written"},
    {"color", 0, "WHEN", "always", FOR_TRACE | READS | FOR_LIST | FOR_REPLAY | FOR_DOCTOR, STRING(colour), "always, never or auto"},
    {"no-pager", 0, NULL, NULL, READS | FOR_LIST, FLAG(no_pager), "do not use a pager on a terminal"},
    {"help", 'h', NULL, NULL, EVERY, FLAG(help), "show this help"},
    {"version", 'V', NULL, NULL, FOR_TRACE, FLAG(version), "show flyrec's version"},
};
// clang-format on

/* Some options have a row for each of their meanings, one after the other. */
static const struct option_row *row_for(const struct command *command, const struct option_row *row)
{
    for (const struct option_row *each = row;
         each < rows + COUNT_OF(rows) && strcmp(each->name, row->name) == 0; each++)
        if (each->commands & command->bit)
            return each;
    return row;
}

static bool unknown_option(const struct command *command, const char *word, size_t length,
                           struct error *error)
{
    struct spelling spelling = {.word = word + strspn(word, "-")};

    spelling.length = strcspn(spelling.word, "=");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].commands & command->bit)
            spelling_consider(&spelling, rows[i].name);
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

    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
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
        const struct option_row *row = rows;

        while (row < rows + COUNT_OF(rows) && row->letter != *letter)
            row++;
        if (row == rows + COUNT_OF(rows))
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
    if (settings->hang_ns && settings_have_window(settings))
        return fail(error, "--hang cannot see a launch that begins outside --delay and --duration");
    return !settings->hang_ns || settings->device_times ||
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
    return request->help || request->version || check(command, request, error);
}

void options_describe(const struct command *command, struct text *out)
{
    const int indent = 30;

    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        size_t start = out->length;

        if (!(row->commands & command->bit))
            continue;
        if (row->letter)
            text_printf(out, "  -%c, --%s", row->letter, row->name);
        else
            text_printf(out, "      --%s", row->name);
        if (row->value)
            text_printf(out, row->implied ? "[=%s]" : " %s", row->value);
        for (const char *line = row->help; *line; line += *line == '\n') {
            int length = (int)strcspn(line, "\n");

            text_printf(out, "%*s%.*s\n", indent - (int)(out->length - start), "", length, line);
            line += length;
            start = out->length;
        }
    }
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
}
