// SPDX-License-Identifier: MIT
/*
 * Tracks which commands may depend on an unset user event, so that flyrec never waits for them.
 *
 * An epoch lasts until no user event is unset. A user event carries the current epoch, and a
 * command inherits the latest epoch of its wait list and its queue. It is blocked while that epoch
 * lasts. Epoch 0 means that it depends on no user event.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Always blocked: for what the program completes by means that flyrec cannot see. */
#define EPOCH_FOREVER UINT64_MAX

bool epoch_is_blocked(uint64_t epoch);

/*
 * The epoch of a command that flyrec has not seen, since it was queued before a visit. Needs the
 * session lock.
 */
uint64_t epoch_of_unseen(void);

/* The program has commands that are completed by means that flyrec cannot see. Needs the lock. */
void epoch_note_outside_waits(void);

/* Call both for each user event. The first returns the event's epoch. */
uint64_t epoch_user_event_created(void);
void epoch_user_event_set(void);

/*
 * A hidden dependency (see hidden_dependencies.h) that counts only once its epoch has ended. Until
 * then, whatever it can hold up is blocked by the same epoch anyway.
 */
void epoch_dependency_begin(uint64_t epoch);
void epoch_dependency_end(uint64_t epoch);

/* For a visit, before which hidden dependencies were not counted. */
void epoch_assume_dependencies(void);

/* Whether that or epoch_dependency_begin() has ever been called. */
bool epoch_has_had_dependencies(void);
