// SPDX-License-Identifier: MIT
/* What the host gives the firmware. On real hardware it would lie at an agreed address. */
#pragma once

#include <stdint.h>

struct mailbox {
    void *trace_region;           /* as the device sees it */
    uint64_t (*read_timer)(void); /* stands in for a timer's register; it counts nanoseconds */
    const uint32_t *packet_bytes;
    uint32_t packet_count;
};

/* The firmware's entry point. It returns how many packets it has sent. */
typedef uint32_t firmware_entry(const struct mailbox *mailbox);
