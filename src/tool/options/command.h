// SPDX-License-Identifier: MIT
/* The subcommands, and what the command line asks of them. */
#pragma once

#include "shared/settings/settings.h"
#include "tool/reader/filter.h"
#include "util/file_uses.h"

#define EXIT_FINDING 1
#define EXIT_BAD_INPUT 2
#define DEFAULT_TRACE "flyrec.dat"

enum command_bit {
    FOR_TRACE = 1 << 0,
    FOR_RECORD = 1 << 1,
    FOR_REPORT = 1 << 2,
    FOR_STAT = 1 << 3,
    FOR_INFO = 1 << 4,
    FOR_RECOVER = 1 << 5,
    FOR_ENV = 1 << 6,
    FOR_LIST = 1 << 7,
    FOR_LEVEL = 1 << 8,
    FOR_SNAPSHOT = 1 << 9,
    FOR_CAPTURE = 1 << 10,
    FOR_REPLAY = 1 << 11,
    FOR_DIFF = 1 << 12,
    FOR_LEAKS = 1 << 13,
    FOR_DOCTOR = 1 << 14,
    FOR_REDACT = 1 << 15,
    FOR_IMPORT = 1 << 16,
    FOR_MERGE = 1 << 17,
    FOR_EXPORT = 1 << 18,
    FOR_CHECK = 1 << 19,
};

#define RUNS_A_PROGRAM (FOR_TRACE | FOR_RECORD | FOR_CAPTURE)

/* The options as they were given, NULL or false if they were not; option_table.c says which. */
struct request {
    struct settings settings;
    char *lists[SETTING_COUNT]; /* the texts of options that were given more than once */
    char *channel_list, *kernel_trace_list, *pid_list, *cpu_list; /* likewise */
    const char *output;
    const char *colour;
    const char *pid, *arena;
    const char *config_file, *output_file, *log_file, *input_file, *parse_file, *elf_file;
    const char *kernel_trace;
    const char *at, *dataset, *last, *max_size;
    const char *format, *ranks, *by;
    bool gzip;
    const char *rtol, *atol, *ulp;
    const char *source_file, *build_options, *device, *repeat, *timeout, *junit, *emit, *layout;
    const char *from, *to, *pids, *cpus;
    const char *encoding, *decimal, *time_unit, *date_order, *trace_clock;
    const char **offsets; /* each that was given */
    size_t offset_count;
    bool walks_layout, checks, uncompressed;
    struct message_selection messages;
    bool json, summary, names_only, times, source, quiet, no_pager, nan_only, strict, follow,
        export, remove, commands, histogram, help, version;
    struct file_uses *files; /* to begin with, the inputs that the command line names */
    char **operands;         /* ends with NULL */
    int operand_count;
};

/* The trace that a command with an optional FILE reads. */
static inline const char *request_input(const struct request *request)
{
    return request->operand_count ? request->operands[0] : DEFAULT_TRACE;
}

struct command {
    const char *name;
    enum command_bit bit;
    int (*run)(struct request *request); /* returns the exit status */
    const char *operands;
    int min_operands, max_operands;
    const char *purpose;
    const char *details;
    const char *examples;
};

extern const struct command trace_command, record_command, report_command, stat_command,
    info_command, list_command, level_command, snapshot_command, recover_command, env_command,
    capture_command, replay_command, diff_command, leaks_command, doctor_command, redact_command,
    check_command, export_command, import_command, merge_command;

/* Ends with NULL. */
extern const struct command *const commands[];

/* NULL if there is none, or if `name` is. */
const struct command *command_named(const char *name);
