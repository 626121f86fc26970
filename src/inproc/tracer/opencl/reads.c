// SPDX-License-Identifier: MIT
#include "inproc/tracer/opencl/reads.h"

#include "inproc/tracer/opencl/events.h"
#include "inproc/tracer/opencl/loans.h"
#include "inproc/tracer/opencl/own_waits.h"
#include "inproc/tracer/opencl/streaming.h"

/* The reads of one moment. Each waits for the one before it. */
struct chain {
    const struct command *command;
    enum moment when;
    cl_command_queue queue;
    struct wait_list after; /* what the next waits for */
    cl_event last;          /* with a reference; or NULL */
};

/*
 * Nothing can keep the program from freeing its own memory. So that is read only where flyrec can
 * wait for the read when it has to: at a refusal, and at the buffer's release.
 */
static bool may_read_host_memory(const struct chain *chain, const struct readback *readback)
{
    const struct command *command = chain->command;

    /* There the wait would run the program's callbacks, perhaps under a lock that they want. */
    if ((command->queue->quirks & QUIRK_RUNS_IN_CALLER) && gated_hazards_have_begun())
        return false;
    return (chain->when == MOMENT_BEFORE ? command_outlasts_hazards(command)
                                         : !gate_is_closed(queue_gate(command->queue))) &&
           copies_source_is_there(readback);
}

static void take_snapshot(struct chain *chain, struct snapshot *snapshot)
{
    const struct command *command = chain->command;
    const struct route *route = command->call->route;
    bool of_host_memory = false;

    if (!snapshot)
        return;
    for (struct readback *readback = snapshot->readbacks;
         readback < snapshot->readbacks + snapshot->count; readback++) {
        if (readback->result != SNAPSHOT_TAKEN || !memory_is_program_owned(readback->memory))
            continue;
        of_host_memory = true;
        if (!may_read_host_memory(chain, readback))
            readback->result = SNAPSHOT_SKIPPED;
    }

    cl_event last = copies_enqueue(command, chain->queue, snapshot, chain->after);

    if (!last) {
        snapshot_finish(snapshot, false);
        return;
    }
    if (chain->last)
        REAL(route, clReleaseEvent)(chain->last);
    chain->last = last;
    chain->after = (struct wait_list){1, &chain->last};
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->readbacks[i].result == SNAPSHOT_TAKEN)
            loan_begin(command, snapshot->readbacks[i].memory, last);
    command_watch(command, last,
                  (struct watch_subject){.snapshot = snapshot, .inspects = snapshot->finish});
    if (of_host_memory)
        own_flush(route, command->handle, command->queue);
}

static void inspect(struct chain *chain, struct inspection *inspection, enum moment when)
{
    if (!inspection->streamed)
        take_snapshot(chain, inspection_snapshot(inspection, when));
    else if (command_outlasts_hazards(chain->command))
        streaming_inspect(chain->command, inspection, when, chain->after);
    else
        inspection_skip(inspection, when);
}

/* A command buffer has kept both moments of its launches, and they are read after it. */
static bool is_read_before(const struct inspection *inspection)
{
    return !inspection->staged;
}

cl_event reads_before(const struct command *command, struct wait_list waits, struct ahead *ahead)
{
    bool wanted = command->before || (command->inspections && is_read_before(command->inspections));
    bool safe = ahead_begin(ahead, command, wanted ? waits : (struct wait_list){0});
    struct chain chain = {
        .command = command, .when = MOMENT_BEFORE, .queue = ahead->queue, .after = ahead->after};

    if (safe)
        take_snapshot(&chain, command->before);
    else
        snapshot_skip(command->before);
    for (struct inspection *each = command->inspections; each; each = each->next) {
        if (is_read_before(each) && safe)
            inspect(&chain, each, MOMENT_BEFORE);
        else if (is_read_before(each))
            inspection_skip(each, MOMENT_BEFORE);
    }
    return chain.last;
}

cl_event reads_after(const struct command *command, cl_event event)
{
    struct chain chain = {
        .command = command, .when = MOMENT_AFTER, .queue = command->handle, .after = {1, &event}};

    take_snapshot(&chain, command->after);
    for (struct inspection *each = command->inspections; each; each = each->next) {
        if (!is_read_before(each))
            inspect(&chain, each, MOMENT_BEFORE);
        inspect(&chain, each, MOMENT_AFTER);
    }
    return chain.last;
}
