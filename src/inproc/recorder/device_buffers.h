// SPDX-License-Identifier: MIT
/* The recorder's part in trace points on devices. Unlike the rest of it, this uses the heap. */
#pragma once
#include "shared/arena/device_buffer.h"
#include "shared/settings/device_points.h"

/* It is never closed. NULL on failure. */
struct device_buffer *device_buffers_open(uint64_t bytes, uint64_t clock_hz, struct error *error);

/* A device_point_visitor that stores the format, so that the collector can type its records. */
void device_buffers_define(void *unused, const struct point *point);

/* Something may write from now on; or does no longer. */
void device_buffer_begin(struct device_buffer *device_buffer);
void device_buffer_end(struct device_buffer *device_buffer);

/* The same for the launch of that scope, all of whose records are in the outlet. */
void device_buffer_end_launch(struct device_buffer *device_buffer,
                              const uint32_t scope[static FLYREC_SCOPE_WORDS], bool is_awaited);

enum forwarding {
    FORWARD_WHAT_FITS, /* the rest stays where it is */
    FORWARD_ALL,       /* waits for the collector as --on-full says, or else counts the rest */
    FORWARD_AND_CLOSE, /* likewise, and a record that is not whole counts as dropped */
    FORWARD_NOTHING,   /* throws it away */
};

/* Moves records into the outlet from a region that only this process sees. True if any were. */
bool device_buffer_forward(struct device_buffer *device_buffer, const struct device_region *from,
                           struct region_progress *progress, enum forwarding how);
