// SPDX-License-Identifier: MIT
/*
 * Reads device memory at one point of a stream. Only a copy to pinned memory never blocks, so each
 * context has a pinned staging buffer. What does not fit is read after draining the stream. A read
 * is skipped, and marked so, if the stream's budget (queue_budget.h) is spent or it is unsafe.
 */
#pragma once

#include "inproc/tracer/cuda/waiting.h"
#include "inproc/tracer/values/inspection.h"

/* These two need the stream's lock. The snapshot, which may be NULL, is finished now or later. */
void copies_take(struct cuda_stream *stream, struct snapshot *snapshot, uint64_t command,
                 enum wait_timeout timeout);
void copies_inspect(struct cuda_stream *stream, struct inspection *inspection, enum moment when);

/* Call when the staged copies have ended. `staged` is NULL if the staging buffer has gone. */
void copies_finish(struct context *context, struct snapshot *snapshot, const char *staged,
                   bool copied);
