// SPDX-License-Identifier: MIT
/*
 * `-p PID`: checks the options against what the process can do, and has it trace with them from
 * now on (shared/arena/request.h).
 */
#pragma once

#include "tool/collect/drain.h"
#include "tool/recover/driver_traces.h"
#include "tool/run/attachment.h"
#include "tool/run/run.h"
#include "tool/run/tuning.h"

struct visit {
    struct attachment attachment;
    struct tuning tuning;
    bool takes_requests;
    struct settings settings; /* the invocation's, with the window counted as the arena counts it */
    char delay[32];
    struct text command;
    char name[32]; /* "process PID" */
};

/* The process is the invocation's operand. On success, call visit_end(). */
bool visit_prepare(struct visit *visit, const struct run_options *options, struct error *error);

/* Whether `record` can take the rings as they are, with what they hold from before. */
bool visit_needs_no_request(const struct visit *visit, const struct run_options *options);

/* If it cannot: checks that the process can take a request with these options. */
bool visit_check_request(const struct visit *visit, const struct run_options *options, bool is_live,
                         struct error *error);

/* Checks that each rule of --level matches a channel of the process, or a driver's trace. */
bool visit_check_levels(const struct visit *visit, const struct driver_traces *drivers,
                        struct error *error);

/* Makes a new drain skip what the rings hold already. Call it before visit_begin(). */
void visit_pass_over_history(struct drain *drain);

void visit_begin(struct visit *visit);

/* Lets the program go back to what it did before. It may be called again. */
void visit_leave(struct visit *visit);

void visit_add_metadata(const struct visit *visit, struct metadata *metadata);

/* Says why there was nothing to see, if the process has not noticed the visit. Returns whether it
 * has. */
bool visit_was_answered(const struct visit *visit);

void visit_end(struct visit *visit);
