// SPDX-License-Identifier: MIT
/* Records in a trace's metadata how complete each channel of a drained arena is. */
#pragma once

#include "tool/collect/drain.h"
#include "util/text.h"

/* Adds the metadata `channel`, `kernel_trace`, `overwritten` and `damaged_pages`. */
void histories_store(struct metadata *metadata, const struct drain *drain);
