// SPDX-License-Identifier: MIT
/* The recorder's state in this process: its arena, its settings, and the lock for what is rare. */
#pragma once

#include "shared/arena/arena.h"
#include "shared/events/event_type.h"
#include "shared/settings/settings.h"

#include <signal.h>

/* Both are valid once process_start() has succeeded. */
extern struct arena process_arena;
extern struct settings process_settings;

/* What the lock suspends, so that nothing can interrupt or end the thread that holds it. */
struct suspended {
    sigset_t signals;
    int cancel_state;
    int saved_errno;
};

void process_lock(struct suspended *suspended);
void process_unlock(const struct suspended *suspended);

/* These need the lock. */

enum starter {
    STARTED_BY_CHANNEL,
    STARTED_BY_TRACER,
};

/*
 * Joins the launcher's arena or creates one, if that has not been tried, and introduces the process
 * if it is new. Returns whether it is recording. `ring_bytes` is what the caller's rings may take.
 */
bool process_start(enum starter starter, uint64_t ring_bytes);

/* Whether that has succeeded, in this process or in one that it was forked from. */
bool process_is_recording(void);

/* Zeroed, aligned to a cache line, and never freed. NULL without memory. */
void *process_allocate(size_t size);

/* These do not. */

/* 0 unless process_start() has succeeded since the last fork. */
uint32_t process_number(void);

/* As in a ring's `owner`. */
uint64_t process_self(void);

/* From now on the arena outlives this process, unless that exits cleanly. */
void process_hold_arena(void);

/* For a program that clears its environment before it records. */
void process_note_environment(void);

/* In a forked child. */
void process_forget_parent(void);

/* At a clean exit, with the lock. Events are still taken afterwards, but may go unread. */
void process_leave(bool has_failed);
