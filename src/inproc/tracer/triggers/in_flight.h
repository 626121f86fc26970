// SPDX-License-Identifier: MIT
/*
 * Lists unfinished commands on the scoreboard: the oldest ones, if there are too few slots for all.
 * These functions need `session_scoreboard`.
 */
#pragma once

#include "shared/arena/scoreboard.h"
#include "shared/events/events.h"

/* Takes a `launch`, `transfer` or `command` event, and ignores one whose end will not be seen. */
void in_flight_add(struct event_type *type, uint64_t time, const void *event);

/* Lists an event that commands may wait for and that the host sets, such as a user event. */
void in_flight_add_host_event(uint64_t id);

/* For a command that has ended or was refused, or an event that is set. Ignores unlisted ids. */
void in_flight_remove(uint64_t id);

/* The program has released a host event. It stays listed if a command waits for it. */
void in_flight_abandon_host_event(uint64_t id);

/* Adds the command's event to `saved`, if it is listed and fits. Returns its site, or 0. */
uint32_t in_flight_copy(uint64_t id, struct saved_events *saved, size_t room);

/* Notes that all commands so far in the queue have been submitted to the device. */
void in_flight_note_flush(int64_t queue);

/* Call it in a forked child. */
void in_flight_forget_parent(void);
