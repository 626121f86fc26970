// SPDX-License-Identifier: MIT
/* Has a thread's events go into an excerpt (see shared/arena/scoreboard.h), in place of its ring.
 */
#pragma once

#include "inproc/recorder/thread.h"
#include "shared/arena/scoreboard.h"
#include "shared/events/event_type.h"

/* Of one event. Past it, or past the room that is left, its largest spans are left empty. */
#define REDIRECT_PAYLOAD_MAX 1024

struct redirect {
    struct saved_events *saved;
    size_t room;
    struct nesting nesting;
};

/*
 * Events are added to those that the excerpt has. `room` is that behind it, a multiple of eight.
 * Until the end, the thread may do nothing but record.
 */
void redirect_begin(struct redirect *redirect, struct saved_events *saved, size_t room);
void redirect_end(struct redirect *redirect);

/* For the recorder. The type has been registered. */
void redirect_add(struct redirect *redirect, const struct event_type *type, uint64_t time,
                  struct span fixed, const struct span *spans);
