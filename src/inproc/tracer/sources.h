// SPDX-License-Identifier: MIT
/*
 * Under --hash, finds out whether the program changes the host bytes that a non-blocking write has
 * yet to send. They are hashed when the write is queued, and again when the program next waits or
 * gives them to another transfer. A difference is recorded as a `source_changed` event. Whether
 * the program knew by then that the write had ended is for the reader to work out.
 */
#pragma once

#include "shared/base/basics.h"

#define SOURCES_MAX 256 /* writes that are followed at a time; the oldest makes room */

/* Starts to follow the write with that command id, which has just been queued. */
void sources_add(uint64_t command, int64_t queue, struct span bytes);

/* Before a command is given these host bytes: checks the writes from them, and forgets those. */
void sources_check_reused(struct span bytes);

/* Before a wait for the queue; or with a negative number, for events of any queue. */
void sources_check_before_wait(int64_t queue);
