// SPDX-License-Identifier: MIT
/* What the commands of all APIs have in common. */
#pragma once

#include "inproc/recorder/inline_write.h"
#include "inproc/tracer/call/call.h"
#include "inproc/tracer/sites/sites.h"
#include "inproc/tracer/triggers/in_flight.h"
#include "inproc/tracer/triggers/latches.h"
#include "inproc/tracer/values/snapshot.h"

/* At exit, flyrec waits this long for unfinished commands, to record their device times too. */
#define EXIT_IDLE_TIMEOUT_NS (2 * NS_PER_SECOND) /* without progress */
#define EXIT_LIMIT_NS (5 * NS_PER_SECOND)

/* For the structs of a command. For memset(), GCC uses an instruction that is slow to start. */
static ALWAYS_INLINE void clear_quickly(void *memory, size_t size)
{
#pragma GCC unroll 16
    for (size_t done = 0; done < size; done += 32)
        memset((char *)memory + done, 0, min_u64(size - done, 32));
}

/* Initialises the fields that the events of all commands have, from either API's command. */
#define COMMAND_FIELDS_OF(from)                                                 \
    .command = (from)->id, .queue = (from)->queue_number, .site = (from)->site, \
    .flags = (from)->flags, .waits = (from)->waits, .snapshots = SNAPSHOTS_OF(from)
#define SNAPSHOTS_OF(from)                                    \
    (uint16_t)(((from)->before ? (from)->before->count : 0) + \
               ((from)->after ? (from)->after->count : 0) + (from)->digests)

/* Records a `launch`, `transfer` or `command` event, and lists it on the scoreboard, if any. */
#define RECORD_COMMAND(name, time, event)               \
    do {                                                \
        write_##name##_event(time, event);              \
        if (UNLIKELY(session_scoreboard))               \
            in_flight_add(&name##_schema, time, event); \
    } while (0)

static ALWAYS_INLINE void record_command_end(const struct complete_event *end, uint64_t time)
{
    if (UNLIKELY(session_scoreboard)) {
        /* A copy, so that the caller's event can stay in registers. */
        struct complete_event copy = *end;

        if (end->status)
            latch_failed_command(&copy, time);
        /* Before the event, so that the scoreboard never lists a command whose end is recorded. */
        in_flight_remove(end->command);
    }
    write_complete_event(time, end);
}

/* A launch's command id, and its number among the launches of kernels of the same name. */
struct launch_ids {
    uint64_t id, number;
};

/* Counts a launch inside a command buffer or a graph. The id is 0 unless it is to be recorded. */
static inline struct launch_ids count_nested_launch(const struct call *call,
                                                    const struct signature *signature)
{
    struct launch_ids turn = {.number = signature_count_launch(signature)};

    if (call->recorded && selection_has_launch(&session_settings, signature->name, turn.number))
        turn.id = recorder_next(COUNTER_COMMAND);
    return turn;
}

/* A launch inside one has the site where it was recorded; if that is not known, the site of the
 * whole. */
static inline uint32_t nested_site(const struct definition *recorded_at, uint32_t of_whole)
{
    return recorded_at ? stack_site_number(recorded_at) : of_whole;
}
