// SPDX-License-Identifier: MIT
/* The selections that only a trace can give a meaning: -e with its events' names, and its place. */
#pragma once

#include "tool/options/command.h"
#include "tool/reader/scope.h"
#include "tracedat/reader.h"

static inline bool request_has_place(const struct request *request)
{
    return request->from || request->to || request->pids || request->cpus;
}

/* 0 if there is none. This and the next may move the trace, so seek afterwards. */
uint64_t first_event_time(struct trace *trace);

/* "12.5", "12500ms", or from the first event, "+2s". */
bool parse_time_in_trace(const char *text, struct trace *trace, uint64_t *time);

/* Fills in `place`, and moves the trace to its start. */
bool place_from_request(struct place *place, const struct request *request, struct trace *trace,
                        struct error *error);

/* Each term of -e must be a class, a function, or an event of the trace. */
bool check_events_against(const struct settings *settings, const struct trace *trace,
                          struct error *error);

/* Says so if the place has no event, or if a time is likely not what was meant. */
void diagnose_place(const struct place *place, const struct request *request, struct trace *trace,
                    uint64_t events);
