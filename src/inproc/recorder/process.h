// SPDX-License-Identifier: MIT
/* The recorder's state in this process: its arena, its settings, and the lock for slow paths. */
#pragma once

#include "shared/arena/arena.h"
#include "shared/events/event_type.h"
#include "shared/settings/settings.h"

#include <signal.h>

/* Both are valid once process_start() has succeeded. */
extern struct arena process_arena;
extern struct settings process_settings;

/* process_lock() blocks signals and cancellation, and saves the previous state here. */
struct suspended {
    sigset_t signals;
    int cancel_state;
    int saved_errno;
};

void process_lock(struct suspended *suspended);
void process_unlock(const struct suspended *suspended);

/* The functions from here to process_allocate() need the process lock. */

enum starter {
    STARTED_BY_CHANNEL,
    STARTED_BY_TRACER,
};

/*
 * On the first call, joins the launcher's arena or creates one; after a fork, registers the child.
 * Returns whether the process has an arena. `ring_bytes` is the size of the caller's rings.
 */
bool process_start(enum starter starter, uint64_t ring_bytes);

/*
 * Whether process_start() has succeeded, in this process or in one that it was forked from, and
 * not merely with the tracer's standby arena.
 */
bool process_is_recording(void);

/* Sets the settings that the `process` event names: those of a visit, or with NULL the
 * program's own again. */
void process_describe_visit(const char *settings);

/* Zeroed, aligned to a cache line, and never freed. NULL without memory. */
void *process_allocate(size_t size);

/* The remaining functions need no lock, except process_leave(). */

/* The process's number in the run; 0 unless process_start() has succeeded since the last fork. */
uint32_t process_number(void);

/* The value that this process stores in the `owner` of a ring or a slot. */
uint64_t process_self(void);

/* From now on the arena outlives this process, unless that exits cleanly. */
void process_hold_arena(void);

/* Saves flyrec's variables at load time, in case the program clears its environment. */
void process_note_environment(void);

/* Call in a forked child. */
void process_forget_parent(void);

/* At a clean exit, with the lock. Events are still taken afterwards, but may go unread. */
void process_leave(bool has_failed);
