// SPDX-License-Identifier: MIT
/* Judges each command's accesses against the earlier ones, and remembers them. */
#pragma once

#include "tool/analysis/check/buffers.h"

/* An order's on_ready(), for a `struct buffers` and a `struct work`. */
void conflicts_apply(void *buffers, const void *work, struct stamp stamp, bool gated);

/* Reports the commands that may yet use the buffer, which the call `by` frees without waiting. */
void conflicts_of_free(struct buffers *buffers, const struct buffer *buffer,
                       const struct mention *by);
