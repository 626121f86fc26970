// SPDX-License-Identifier: MIT
/* What `trace` and `record` have in common: they run a program, and differ in what they write. */
#pragma once

#include "tool/analysis/report/report.h"
#include "tool/collect/system/sources.h"

struct run_options {
    struct invocation invocation;
    const char *ranks, *output_file, *log_file, *config_file, *elf_file, *max_size;
    const char *kernel_trace;
    struct system_options system; /* record's */
    struct live_options {         /* trace's */
        struct listing_options listing;
        struct message_selection messages;
        bool summary;
    } live;
};

extern const struct option_row trigger_options[]; /* fills the invocation; capture has it too */
extern const struct option_row run_options[];

// clang-format off
#define RUN_TABLES                                                                         \
    {trace_output_option}, RECORDING_TABLES, {trigger_options}, {run_options},             \
    {log_file_option, offsetof(struct run_options, log_file)},                             \
    {elf_file_option, offsetof(struct run_options, elf_file)},                             \
    {kernel_trace_option, offsetof(struct run_options, kernel_trace)},                     \
    {rank_option, offsetof(struct run_options, ranks)}, {quiet_option}
// clang-format on

/*
 * Runs the program, and returns the exit status. `trace_name` is NULL to write no trace. With
 * --kernel-trace there need not be a program.
 */
int run_program(const struct run_options *options, bool shows_screen, const char *trace_name);

/* Like run_program(), for a program that runs already. The caller prepares and ends the visit. */
struct visit;
int run_visit(const struct run_options *options, struct visit *visit, bool shows_screen,
              const char *trace_name);

/*
 * Returns 0 if --rank selects this rank of the job. Otherwise it executes the program untraced,
 * and returns only if that fails, with the exit status.
 */
int exec_unless_rank_selected(const char *ranks, char **program);
