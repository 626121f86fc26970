// SPDX-License-Identifier: MIT
/* Firmware with trace points and no C library. docs/device-trace-points.md has its build line. */
#include "mailbox.h"

#define MAX_PACKET_BYTES 1500

static const struct mailbox *mailbox;

#define FLYREC_CLOCK() mailbox->read_timer()
#include <flyrec/device.h>

__attribute__((visibility("default"))) firmware_entry firmware_main;

uint32_t firmware_main(const struct mailbox *given)
{
    uint32_t sent = 0;

    mailbox = given;
    flyrec_device_region = mailbox->trace_region;
    FLYREC_BEGIN(KERNEL, "%u packets", mailbox->packet_count);
    for (uint32_t i = 0; i < mailbox->packet_count; i++) {
        if (mailbox->packet_bytes[i] > MAX_PACKET_BYTES) {
            FLYREC_CRIT("packet %u is too long: %u bytes", i, mailbox->packet_bytes[i]);
            continue;
        }
        FLYREC_TRACE("sent packet %u", i);
        sent++;
    }
    FLYREC_END(KERNEL, "");
    return sent;
}
