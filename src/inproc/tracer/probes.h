// SPDX-License-Identifier: MIT
/*
 * Provider `flyrec`: USDT probes for the commands of any API, with or without a recording.
 *
 * A command that begins while a USDT consumer such as bpftrace is attached gets a `struct probed`.
 * Its handler describes it, calls probed_announce() after the real call, and probed_end() when it
 * has ended.
 */
#pragma once

#include "inproc/tracer/device_clock.h"
#include "shared/events/commands.h"

struct call;
struct transfer_request;

/* Nonzero while a USDT consumer such as bpftrace is attached to the probe. <sys/sdt.h> chooses the
 * names. */
extern __attribute__((visibility("hidden"))) volatile unsigned short flyrec_post_semaphore,
    flyrec_execute_semaphore, flyrec_poll_semaphore;

static ALWAYS_INLINE bool probes_are_attached(void)
{
    return UNLIKELY(flyrec_post_semaphore | flyrec_execute_semaphore | flyrec_poll_semaphore);
}

/* Commands that have a `struct probed`. */
extern __attribute__((visibility("hidden"))) unsigned probes_pending;

/* Also true while commands from an earlier tool are pending, lest a later tool see them end. */
static ALWAYS_INLINE bool probes_are_busy(void)
{
    /* Relaxed, like the updates in probes.c: only the count matters. One test after another
     * needs a single register, which a wrapper has to spare. */
    return UNLIKELY(flyrec_post_semaphore || flyrec_execute_semaphore || flyrec_poll_semaphore ||
                    __atomic_load_n(&probes_pending, __ATOMIC_RELAXED));
}

struct probed {
    struct flyrec_request request;
    uint64_t frequency;
    uint64_t start;
    bool is_synchronous;
    struct device_clock clock; /* used when flyrec has no record of the device */
};

/* Starts as FLYREC_COMMAND_OTHER with no details. Sets `call->start`. NULL without memory. */
struct probed *probed_new(struct call *call, enum flyrec_api api);

/* The caller then adds the launch's buffers with probed_add_buffer(). */
void probed_describe_launch(struct probed *probed, const char *kernel, uint64_t work_items);

/* Call transfer_measure() first. */
void probed_describe_transfer(struct probed *probed, const struct transfer_request *transfer);

/* Ignores a NULL handle. */
void probed_add_buffer(struct probed *probed, const void *handle);

/* For a command that is neither a launch nor a transfer. */
void probed_describe_other(struct probed *probed, enum command_kind kind);

/*
 * Fires `post` if the runtime has accepted a non-blocking command. Returns true if a watch must
 * call probed_end() later. Frees `probed` if the command was refused or is not watched.
 */
bool probed_announce(struct probed *probed, const struct call *call, uint64_t id,
                     uint16_t command_flags, bool is_watched);

/*
 * Fires `execute` or `poll`, and frees `probed`. `end` is NULL if flyrec cannot observe the
 * command's completion; otherwise `seen` is the time when it did.
 */
void probed_end(struct probed *probed, const struct complete_event *end, uint64_t seen);
