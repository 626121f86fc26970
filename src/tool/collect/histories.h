// SPDX-License-Identifier: MIT
/* Gathers, for the trace's facts, what became of each channel of a drained arena. */
#pragma once

#include "tool/collect/drain.h"
#include "util/text.h"

/* Adds the facts `channel`, `kernel_trace`, `overwritten` and `damaged_pages`. */
void histories_store(struct metadata *metadata, const struct drain *drain);
