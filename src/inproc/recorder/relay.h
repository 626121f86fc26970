// SPDX-License-Identifier: MIT
/*
 * A relay is a thread that copies a device's records into a device buffer, from memory that the
 * collector cannot map: SVM, or an attached region. It runs with all signals blocked.
 */
#pragma once
#include "inproc/recorder/device_buffers.h"

struct relay;

/* If `windowed`, records outside --delay and --duration are discarded. NULL on failure. */
struct relay *relay_start(struct device_buffer *buffer, struct device_region from, bool windowed);

/* Returns when every record that is complete by now is in the device buffer. */
void relay_flush(struct relay *relay);

/* Copies the remaining records, and frees the relay. The region is not touched afterwards. */
void relay_stop(struct relay *relay);
