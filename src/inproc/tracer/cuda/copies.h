// SPDX-License-Identifier: MIT
/*
 * Reads device memory at one point of a stream. Only a copy to pinned memory is sure not to block,
 * so each context has a stage of that. What does not fit is read once the stream has been drained.
 * A probe is skipped, and marked, if there is no room for it in the stream or its memory is unsafe.
 */
#pragma once

#include "inproc/tracer/cuda/waiting.h"
#include "inproc/tracer/values/inspection.h"

/* These two need the stream's lock. The snapshot, which may be NULL, is finished now or later. */
void copies_take(struct stream *stream, struct snapshot *snapshot, uint64_t command,
                 enum patience patience);
void copies_inspect(struct stream *stream, struct inspection *inspection, enum moment when);

/* For the watch behind such copies. `staged` is NULL if the stage has gone. */
void copies_finish(struct context *context, struct snapshot *snapshot, const char *staged,
                   bool copied);
