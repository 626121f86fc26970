// SPDX-License-Identifier: MIT
/*
 * All of the library's instrumentation. The counters are kept whether or not anybody listens, since
 * each costs one addition. Clocks are read, and the events gathered, only for a listener.
 */
#include <flyrec/command.h>

#include "library.h"

FLYREC_DECLARE_PROVIDER(dax, dax__);
FLYREC_DEFINE_PROVIDER(dax, dax__, "scan_value", "scan_range", "translate", "select", "extract",
                       "copy", "fill", "and", "or", "xor");

/* A script that knows only libdax reads the events as a dax_perf_event_t. */
#define SAME_PLACE(theirs, ours) \
    _Static_assert(              \
        offsetof(dax_perf_event_t, theirs) == offsetof(struct flyrec_performance, ours), #theirs)
SAME_PLACE(frequency, frequency);
SAME_PLACE(cycles, cycles);
SAME_PLACE(page, cross);
SAME_PLACE(emulate, emulate);
SAME_PLACE(nomap, nomap);
SAME_PLACE(copy, copy);
SAME_PLACE(retry, retry);
SAME_PLACE(split, split);
SAME_PLACE(unzip, unzip);

void note_accepted(struct job *job)
{
    const dax_request_t *request = &job->request;

    job->measured.wants_cycles = request->ctx->debug & DAX_DEBUG_PERF;
    job->measured.accepted_ns = FLYREC_STAMP(dax);
    if (request->queue)
        FLYREC_POST(dax, request->ctx, request->queue, request->udata);
}

void note_began(struct job *job)
{
    job->measured.began_ns = FLYREC_STAMP(dax);
    if (job->measured.began_ns && job->measured.wants_cycles)
        job->measured.began_cycles = read_cycles();
}

void note_ended(struct job *job)
{
    if (job->measured.began_cycles)
        job->measured.ended_cycles = read_cycles();
    job->measured.ended_ns = FLYREC_STAMP(dax);
}

/* A tool that attaches while a job is under way has missed the earlier readings. */
static uint64_t between(uint64_t earlier, uint64_t later)
{
    return earlier && later >= earlier ? later - earlier : FLYREC_ABSENT;
}

/* What is not set here stays absent. */
static struct flyrec_performance events_of(const struct job *job)
{
    struct flyrec_performance events = FLYREC_PERFORMANCE_INIT;

    events.elements = job->operands.source.elements;
    events.bytes = bytes_for(events.elements * job->operands.source.width);
    events.cross = job->counted.cross;
    events.split = job->counted.split;
    events.copy = job->counted.copy;
    events.unzip = job->counted.unzip;
    events.retry = job->counted.retry;
    events.nomap = job->counted.nomap;
    events.emulate = job->counted.emulate;
    events.queue_ns = between(job->measured.accepted_ns, job->measured.began_ns);
    events.device_ns = between(job->measured.began_ns, job->measured.ended_ns);
    events.latency_ns = flyrec_since(job->measured.accepted_ns);
    events.cycles = between(job->measured.began_cycles, job->measured.ended_cycles);
    if (events.cycles != FLYREC_ABSENT)
        events.frequency = cycles_per_microsecond();
    return events;
}

void note_returned(const struct job *job)
{
    const dax_request_t *request = &job->request;

    if (request->queue ? FLYREC_POLL_ENABLED(dax) : FLYREC_EXECUTE_ENABLED(dax)) {
        const uint64_t filter = FLYREC_FILTER(request->major, request->minor, request->cmd);
        const struct flyrec_performance events = events_of(job);

        if (request->queue)
            FLYREC_POLL(dax, request->udata, filter, request, &job->result, &events);
        else
            FLYREC_EXECUTE(dax, filter, request, &job->result, &events);
    }
}
