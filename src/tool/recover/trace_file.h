// SPDX-License-Identifier: MIT
/* A trace file that is being recorded from an arena, with its catalog and its metadata. */
#pragma once

#include "tool/collect/recording.h"
#include "tool/options/command.h"
#include "tool/reader/catalog.h"

struct trace_file {
    struct recording recording;
    struct catalog catalog;
    struct metadata metadata;
    const char *path; /* as messages give it */
};

/* Opens the invocation's output, with `pid` for %p. Returns false, having said why. */
bool trace_file_start(struct trace_file *file, const struct invocation *invocation,
                      struct arena *arena, pid_t pid);

/* The exit status after an output could not be opened, for a command that runs a program. */
int output_failure_status(const struct output *output);

/* Says that an empty output has not been written, or has not replaced an older file. */
void say_output_left_out(const struct output *output);

/* Like recording_finish(). */
bool trace_file_finish(struct trace_file *file);

/* Says why the file cannot be written, and how to recover the events. */
void trace_file_say_unwritten(const struct trace_file *file, const char *arena_path);

/* Says on standard error what was written, unless --quiet was given. */
void trace_file_report(const struct trace_file *file, const struct invocation *invocation);

void trace_file_close(struct trace_file *file, bool keep_spool);
