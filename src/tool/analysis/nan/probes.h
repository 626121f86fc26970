// SPDX-License-Identifier: MIT
/*
 * Recognises what may be a probe: a launch with which a library tests the device, and that may
 * overflow on purpose. Its buffers are its own, so they are all released before the process's next
 * launch. So are those of any small job that is uploaded, run, read and freed.
 */
#pragma once

#include "tool/analysis/nan/evidence.h"

/* `probes` holds each process's state; free it with map_free(probes, free). `made` may be NULL. */
void probes_add_launch(struct map *probes, const struct event *event,
                       const struct evidence *evidence, struct nan_origin *made);

void probes_add_release(struct map *probes, const struct event *event, int64_t memory);
