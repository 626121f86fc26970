// SPDX-License-Identifier: MIT
/* What the commands that write a trace have in common. */
#pragma once

#include "tool/collect/recording.h"
#include "tool/options/command.h"
#include "tool/reader/catalog.h"

struct writing {
    struct recording recording;
    struct catalog catalog;
    struct metadata metadata;
    const char *path; /* as messages give it */
};

/* Opens the invocation's output, with `pid` for %p. Returns false, having said why. */
bool writing_start(struct writing *writing, const struct invocation *invocation,
                   struct arena *arena, pid_t pid);

/* Once that has failed: the status to exit with, for a command that passes on a program's. */
int writing_failure(const struct output *output);

/* For an output that holds nothing, and so has not taken its place. */
void writing_say_left_out(const struct output *output);

/* Like recording_finish(). */
bool writing_finish(struct writing *writing);

/* Says why it cannot be written, and how to get at the events all the same. */
void writing_say_unwritten(const struct writing *writing, const char *arena_path);

/* Says on standard error what was written, unless the invocation is for quiet. */
void writing_report(const struct writing *writing, const struct invocation *invocation);

void writing_close(struct writing *writing, bool keep_spool);
