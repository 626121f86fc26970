// SPDX-License-Identifier: MIT
/*
 * A thread that keeps moving records into an outlet, from memory that the collector cannot map. It
 * is the only kind of thread that flyrec starts in a program, and it takes no signal.
 */
#pragma once
#include "inproc/recorder/device_buffers.h"

struct relay;

/* `windowed`: what comes outside --delay and --duration is thrown away. NULL on failure. */
struct relay *relay_start(struct device_buffer *device_buffer, struct device_region from,
                          bool windowed);

/* Returns when all that is whole by now is in the outlet. */
void relay_flush(struct relay *relay);

/* Takes the rest, and frees it. The region is not touched afterwards. */
void relay_stop(struct relay *relay);
