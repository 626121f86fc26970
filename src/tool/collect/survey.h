// SPDX-License-Identifier: MIT
/* The processes of an arena, with their channels and how full those are. It disturbs nothing. */
#pragma once

#include "tool/collect/kernel/load.h"
#include "util/text.h"

#include <sys/types.h>

#define CALLS_CHANNEL "(calls)" /* stands for the tracer's own rings */

enum process_state {
    PROCESS_RUNNING,
    PROCESS_DEAD,
    PROCESS_EXITED,
};

struct surveyed_channel {
    char name[CHANNEL_NAME_BYTES];
    struct arena_channel *slot; /* NULL for CALLS_CHANNEL; valid while the arena is open */
    uint64_t sub_buffer_bytes, sub_buffer_count;
    uint64_t rings, bytes, capacity;
    uint64_t events; /* in the rings now */
    uint64_t overwritten, dropped;
};

struct surveyed_process {
    pid_t pid;
    enum process_state state;
    struct text command; /* each word with its NUL */
    struct surveyed_channel *channels;
    size_t channel_count;
};

struct survey {
    struct surveyed_process *processes;
    size_t count;
    bool collected;
};

void survey_take(struct survey *survey, struct arena *arena);

/* `slot` becomes the channel's. The trace takes no more pages afterwards. */
void survey_kernel_trace(struct surveyed_channel *channel, struct arena_channel *slot,
                         struct kernel_trace *trace);

void survey_free(struct survey *survey);
