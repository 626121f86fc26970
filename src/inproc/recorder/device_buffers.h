// SPDX-License-Identifier: MIT
/* The recorder's part in trace points on devices. Unlike the rest of it, this uses the heap. */
#pragma once
#include "shared/arena/device_buffer.h"
#include "shared/settings/device_points.h"

/* Creates a device buffer, which is never closed. NULL on failure. */
struct device_buffer *device_buffers_open(uint64_t bytes, uint64_t clock_hz, struct error *error);

/* A device_point_visitor that stores the format, so that the collector can type its records. */
void device_buffers_define(void *unused, const struct point *point);

/* Bracket the time in which a device may write to the buffer, so that the collector polls it. */
void device_buffer_begin(struct device_buffer *buffer);
void device_buffer_end(struct device_buffer *buffer);

/* device_buffer_end() for a launch, once all its records are in the buffer. It records the end. */
void device_buffer_end_launch(struct device_buffer *buffer,
                              const uint32_t scope[static FLYREC_SCOPE_WORDS], bool is_awaited);

enum forwarding {
    FORWARD_WHAT_FITS, /* the rest stays where it is */
    FORWARD_ALL,       /* waits for the collector as --on-full says, or else counts the rest */
    FORWARD_AND_CLOSE, /* as FORWARD_ALL, and a half-written record counts as dropped */
    FORWARD_NOTHING,   /* discards the records */
};

/* Moves records from a region that only this process sees into the buffer. True if any moved. */
bool device_buffer_forward(struct device_buffer *buffer, const struct device_region *from,
                           struct region_progress *progress, enum forwarding how);
