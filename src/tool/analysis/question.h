// SPDX-License-Identifier: MIT
/* A question is a command that reads a trace and prints the answers of some analyses. */
#pragma once

#include "tool/options/common_options.h"
#include "tool/reader/reader.h"
#include "util/output_file.h"

/* The options that questions share. One that a command does not offer stays NULL. */
struct question {
    struct invocation invocation;
    const char *from, *to, *pids, *cpus;
    struct message_selection messages;
    const char *elf_file, *parse_file;
};

extern const struct option_row scope_options[], level_option[];       /* fill a struct question */
extern const struct option_row channel_option[], parse_file_option[]; /* fill a const char * */

/* Lists of tables, for a command whose options begin with a struct question. */
// clang-format off
#define SCREEN_TABLES {colour_option}, {pager_option}
#define SELECTION_TABLES {launch_selection_options}, {call_selection_options}, {scope_options}
#define DECODING_TABLES                                                                      \
    {level_option}, {channel_option, offsetof(struct question, messages.channels)},          \
    {input_file_option}, {parse_file_option, offsetof(struct question, parse_file)},         \
    {elf_file_option, offsetof(struct question, elf_file)}
// clang-format on

/* How question_answer() is to read and answer. */
struct answer_plan {
    /* Adds the analyses to the reader. If it fails, it sets the error, and nothing is read. */
    bool (*add_analyses)(struct reader *reader, const struct question *question,
                         struct error *error);
    const struct analysis *analysis; /* the only analysis, if there is no add_analyses */
    bool needs_recording;            /* a trace that has nothing recorded by flyrec is refused */
    bool has_own_caveats;            /* question_diagnose() is not called */
    struct output *text;             /* to print to; NULL for --parse-file or standard output */
};

/*
 * Opens the question's trace, reads it once, prints the answers, says the caveats, and returns the
 * exit status: the highest that an analysis's `conclude` gives, or 2 for bad input.
 */
int question_answer(const struct question *question, const struct answer_plan *plan);

/* The steps of question_answer(), for a command that reads several traces: */

/* Initialises the reader with the question's selection and scope. False if either is invalid. */
bool question_start(struct reader *reader, struct trace *trace, const struct question *question,
                    struct error *error);

/* Says why the answer is empty or doubtful, if it is. Returns false for exit status 2. */
bool question_diagnose(struct reader *reader, const struct question *question);

/* Warns of a --from that may lack its unit. False, having said so, if the scope has no event. */
bool diagnose_scope(struct reader *reader, const struct question *question);

/* Both may change the trace's read position. first_event_time() is 0 if there are no events. */
uint64_t first_event_time(struct trace *trace);
bool parse_time_in_trace(const char *text, struct trace *trace, uint64_t *time); /* 12.5, +2s */
