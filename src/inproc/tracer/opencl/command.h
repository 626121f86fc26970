// SPDX-License-Identifier: MIT
/*
 * What every call that queues a command has in common. A handler calls command_begin(), adds the
 * snapshots it wants, records its event if the call is recorded, and ends with command_run().
 */
#pragma once

#include "inproc/tracer/command.h"
#include "inproc/tracer/opencl/probing.h"
#include "inproc/tracer/opencl/queue.h"
#include "inproc/tracer/values/inspection.h"

#define COMMAND_INLINE_WAITS 16

/* Stands in for an argument, such as the command's kernel. Its errand is run even if the command is
 * refused. */
struct substitute {
    struct errand errand;
    void (*put_in)(struct substitute *substitute);
    /* Returns whether to try again with the original; and if that then works, the last is told. */
    bool (*put_back)(struct substitute *substitute, cl_int status);
    void (*was_passed_over)(struct substitute *substitute, cl_int status);
};

struct command {
    struct call *call;
    cl_command_queue handle;
    struct queue *queue; /* NULL if the handle is not known to be one */
    uint64_t id;
    uint64_t gate;
    bool has_own_gate; /* from its wait list, not just from its queue */
    uint16_t flags;    /* enum command_flags */
    uint32_t signature;
    bool synchronise; /* do not return before it has ended */
    bool is_hazard;   /* see inproc/tracer/values/hidden_dependencies.h */
    bool is_barrier;
    bool has_unordered_reads; /* ahead of it, in a queue without order */
    struct snapshot *before, *after;
    struct inspection *inspections; /* one for each launch; command_run() takes them over */
    size_t digests; /* events that those will record, and the end of its trace points */
    struct substitute *substitute; /* or NULL */
    struct probed *probed;         /* likewise; command_run() takes it over */
    /* Only where the call is recorded: */
    int64_t queue_number;
    uint32_t site;
    struct span waits;
    int64_t inline_waits[COMMAND_INLINE_WAITS];
};

void command_begin(struct command *command, struct call *call, cl_command_queue queue);

/* Records a command that is neither a launch nor a transfer, if the call is recorded. */
void command_record(const struct command *command, enum command_kind kind);

/* Whether waiting for the command is sure not to wait for the program. */
bool command_may_wait(const struct command *command);

/* The same for a wait that the user has not asked for. It may take seconds to tell. */
bool command_outlasts_hazards(const struct command *command);

/* Under --sync, arranges to wait for the command, or marks it if that could wait for ever. */
void command_honour_sync(struct command *command);

/* Watches an event in the command's queue, with a reference of its own. */
void command_watch(const struct command *command, cl_event event, struct watch_subject subject);

/* Gives up the event of a read for the command; but not before its end, if it may be cancelled. */
void command_release_event(const struct command *command, cl_event event);

/* Counts a hazard until the event has ended; see inproc/tracer/values/hidden_dependencies.h. */
void command_add_hazard(const struct command *command, cl_event event);

/* Makes the real call between the snapshots' copies, and has all of them watched. */
void command_run(struct command *command);
