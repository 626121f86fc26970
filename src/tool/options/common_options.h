// SPDX-License-Identifier: MIT
/* Tables of options that several commands have. */
#pragma once

#include "tool/options/command.h"
#include "tool/options/events.h"

#define EXPANSIONS_HELP "expands %p (pid), %h (host), %r (rank), %q{VAR}"

/* The row of -o, for a command's own table. */
#define OUTPUT_OPTION(value, text)                                             \
    {                                                                          \
        "output", 'o', value, TEXT_IN(struct invocation, output), .help = text \
    }

/* These fill the invocation, so their offset is 0. */
extern const struct option_row trace_output_option[], quiet_option[], colour_option[],
    pager_option[], input_file_option[], pid_operand_option[];

/* These fill the invocation's settings, so their offset is 0 too. */
extern const struct option_row launch_selection_options[], call_selection_options[],
    value_options[], type_option[], site_options[], instrumentation_options[], recording_options[],
    device_option[];

/* Each of these fills one const char *. */
extern const struct option_row rank_option[], elf_file_option[], kernel_trace_option[],
    log_file_option[];

/* The rows of -e and --trace. The last argument sets their `kind` and `where`. */
// clang-format off
#define EVENTS_OPTIONS(rewrite_list, rewrite_set, ...)                                           \
    {"events", 'e', "LIST", __VA_ARGS__, .rewrite = (rewrite_list), .choices = EVENTS_CHOICES,   \
     .help = "calls, by name, glob, /REGEX or class: all, kernel, memory, transfer, allocation, " \
             "sync, build, argument, query, setup, log, device, offload, error; !X leaves out; " \
             "trace=SET is as in strace; of other traces, NAME or SYSTEM"},                      \
    {"trace", 0, "SET", __VA_ARGS__, .rewrite = (rewrite_set), .choices = EVENTS_CHOICES,        \
     .help = "-e trace=SET, in which a leading ! leaves out the whole SET"}
// clang-format on

/* The options that trace, record and env pass on to the traced program. */
// clang-format off
#define RECORDING_TABLES                                                                      \
    {launch_selection_options}, {call_selection_options}, {device_option}, {value_options},   \
    {type_option}, {site_options}, {recording_options}, {instrumentation_options}
// clang-format on
