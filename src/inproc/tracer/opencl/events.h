// SPDX-License-Identifier: MIT
/*
 * The events that the program holds.
 *
 * When flyrec reads values after a command, the program gets the event of the last read, so that
 * whatever waits for the command waits for the reads too. Its queries are redirected to the
 * command's real event.
 */
#pragma once

#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/user_event_epoch.h"

/* The epoch of a command that waits for these events; see also epoch_of_unseen(). */
uint64_t epoch_of_events(const cl_event *events, size_t count);

struct event_origin {
    uint64_t command;
    cl_command_queue queue; /* or NULL */
    uint64_t epoch;
    unsigned quirks;
    bool is_user_event;
    bool hides_times;
    cl_event command_event; /* the real event, if the program holds a read's; owns a reference */
};

/* Takes into account that commands were queued, and handles reused, unseen. */
void events_prepare_for_visit(void);

/* NULL if the event is not known. */
const struct event_origin *event_origin(cl_event handle);

void event_created(cl_event handle, const struct event_origin *origin);

/* The program has learnt that the event has ended; see watch_catch_up_with(). */
void event_catch_up(cl_event handle);

/*
 * Creates a proxy: a user event of flyrec's own, which gets the status that the program gives to
 * `user_event`. NULL on failure. proxy_end() releases the proxy, and also completes it at once if
 * the runtime has `refused` the command that it was made for.
 */
cl_event proxy_start(const struct route *route, cl_event user_event);
void proxy_end(const struct route *route, cl_event user_event, cl_event proxy, bool refused);
