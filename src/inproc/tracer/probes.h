// SPDX-License-Identifier: MIT
/*
 * Provider `flyrec`: USDT probes for the commands of any API, with or without a recording.
 *
 * A command that begins while a tool is attached gets a `struct probed`. Its handler describes it,
 * calls probed_announce() after the real call, and probed_end() when it has ended.
 */
#pragma once

#include "inproc/tracer/device_clock.h"
#include "shared/events/commands.h"

struct call;
struct transfer_request;

/* Raised by the tools. <sys/sdt.h> chooses the names. */
extern volatile unsigned short flyrec_post_semaphore, flyrec_execute_semaphore,
    flyrec_poll_semaphore;

static ALWAYS_INLINE bool probes_are_attached(void)
{
    return UNLIKELY(flyrec_post_semaphore | flyrec_execute_semaphore | flyrec_poll_semaphore);
}

extern unsigned probes_pending; /* commands that have a `struct probed` */

/* Those that a tool has left behind must be seen to end, or they would fire into the next one. */
static ALWAYS_INLINE bool probes_are_busy(void)
{
    /* Relaxed, like the changes: only the count matters. */
    return probes_are_attached() || UNLIKELY(__atomic_load_n(&probes_pending, __ATOMIC_RELAXED));
}

struct probed {
    struct flyrec_request request;
    uint64_t frequency;
    uint64_t start;
    bool is_synchronous;
    struct device_clock clock; /* for a device that has none of flyrec's */
};

/* Of kind FLYREC_COMMAND_OTHER, with all else absent. Sets `call->start`. NULL without memory. */
struct probed *probed_new(struct call *call, enum flyrec_api api);

/* Its buffers are still to be added. */
void probed_describe_launch(struct probed *probed, const char *kernel, uint64_t work_items);

/* It must have been measured. */
void probed_describe_transfer(struct probed *probed, const struct transfer_request *transfer);

/* NULL is no buffer. */
void probed_add_buffer(struct probed *probed, const void *handle);

/* For a command that is neither a launch nor a transfer. */
void probed_describe_other(struct probed *probed, enum command_kind kind);

/*
 * Fires `post` if the runtime has taken a command that does not block. Returns true if a watch is
 * to call probed_end(); a command that was refused, or is not watched, is freed here.
 */
bool probed_announce(struct probed *probed, const struct call *call, uint64_t id,
                     uint16_t command_flags, bool is_watched);

/*
 * Fires `execute` or `poll`, and frees it. `end` is NULL for a command whose end cannot be seen;
 * otherwise it was `seen` at that time.
 */
void probed_end(struct probed *probed, const struct complete_event *end, uint64_t seen);
