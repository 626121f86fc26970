// SPDX-License-Identifier: MIT
/*
 * The processes of an arena, with their channels and how full those are. Reading them consumes no
 * events.
 */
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

struct channel_status {
    char name[CHANNEL_NAME_BYTES];
    struct arena_channel *slot; /* NULL for CALLS_CHANNEL; valid while the arena is open */
    uint64_t sub_buffer_bytes, sub_buffer_count;
    uint64_t rings, bytes, capacity;
    uint64_t events; /* in the rings now */
    uint64_t overwritten, dropped;
};

struct process_status {
    pid_t pid;
    enum process_state state;
    struct text command; /* each word with its NUL */
    struct channel_status *channels;
    size_t channel_count;
};

struct arena_status {
    struct process_status *processes;
    size_t count;
    bool collected;
};

void arena_status_read(struct arena_status *status, struct arena *arena);

/* Fills in `channel`, and `slot` for it to point to. The trace takes no more pages afterwards. */
void kernel_trace_status(struct channel_status *channel, struct arena_channel *slot,
                         struct kernel_trace *trace);

void arena_status_free(struct arena_status *status);
