// SPDX-License-Identifier: MIT
/*
 * The events that the program holds.
 *
 * Where values are copied after a command, the program is given the event of the last copy, so that
 * whatever waits for the command waits for the copies too. Its queries go to the command's own.
 */
#pragma once

#include "inproc/tracer/opencl/call.h"
#include "inproc/tracer/opencl/gates.h"

/* The gate of a command that waits for these events; closed for good if one of them is unknown. */
uint64_t gate_of_events(const cl_event *events, size_t count);

struct event_origin {
    uint64_t command;
    cl_command_queue queue; /* or NULL */
    uint64_t gate;
    unsigned quirks;
    bool is_user_event;
    bool hides_times;
    cl_event stands_for; /* or NULL; one reference is taken over */
};

/* NULL if the event is not known. */
const struct event_origin *event_origin(cl_event handle);

void event_created(cl_event handle, const struct event_origin *origin);

/* The program has learnt that the event has ended; see watch_catch_up_with(). */
void event_catch_up(cl_event handle);

/*
 * Makes a proxy: a user event of flyrec's own, which gets the status that the program gives to
 * `user_event`. NULL if it cannot. Give it up with proxy_end(), and say whether it is to be set at
 * once, because the command that it was made for has been refused.
 */
cl_event proxy_start(const struct route *route, cl_event user_event);
void proxy_end(const struct route *route, cl_event user_event, cl_event proxy, bool refused);
