// SPDX-License-Identifier: MIT
/* Redirects a thread's events from its ring into a struct saved_events in the scoreboard. */
#pragma once

#include "inproc/recorder/thread.h"
#include "shared/arena/scoreboard.h"
#include "shared/events/event_type.h"

/* An event that is larger, or that does not fit what is left, has its largest spans emptied. */
#define REDIRECT_PAYLOAD_MAX 1024

struct redirect {
    struct saved_events *saved;
    size_t room;
    struct nesting nesting;
};

/*
 * Appends this thread's events to `saved` until redirect_end(); meanwhile the thread may only
 * record. `room` is the number of bytes after `saved`, a multiple of eight.
 */
void redirect_begin(struct redirect *redirect, struct saved_events *saved, size_t room);
void redirect_end(struct redirect *redirect);

/* For the recorder. The type has been registered. */
void redirect_add(struct redirect *redirect, const struct event_type *type, uint64_t time,
                  struct span fixed, const struct span *spans);
