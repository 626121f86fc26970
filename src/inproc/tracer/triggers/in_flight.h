// SPDX-License-Identifier: MIT
/*
 * Lists the commands that have not ended on the scoreboard. If there are more than it has slots, it
 * has the oldest. All of these need `session_scoreboard`.
 */
#pragma once

#include "shared/arena/scoreboard.h"
#include "shared/events/events.h"

/* Takes a `launch`, `transfer` or `command` event, and ignores one whose end will not be seen. */
void in_flight_add(struct event_type *type, uint64_t time, const void *event);

/* For an event that the host is to set, and that commands may wait for. */
void in_flight_add_host_event(uint64_t id);

/* It has ended, has been refused or has been set. It need not be listed. */
void in_flight_remove(uint64_t id);

/* The program has released the host's event. It stays listed if a command waits for it. */
void in_flight_abandon_host_event(uint64_t id);

/* Adds the command's event to `saved`, if it is listed and fits. Returns its site, or 0. */
uint32_t in_flight_copy(uint64_t id, struct saved_events *saved, size_t room);

/* All commands so far in that queue have been submitted. */
void in_flight_note_flush(int64_t queue);

/* In a forked child. */
void in_flight_forget_parent(void);
