// SPDX-License-Identifier: MIT
/*
 * The sources and binaries of a run's programs, kept in a temporary file until a case needs them.
 */
#pragma once
#include "tool/cases/capture/blob_writer.h"

#include <stdio.h>

/* All zero is empty. */
struct programs {
    struct map codes, builds;
    struct map latest; /* by stream: the code or build that its last event was about */
    FILE *spill;
    uint64_t spilled;
};

/* Takes `code` and `build` events, and notes the gaps that may have cut them short. */
void programs_feed(struct programs *programs, const struct event *event);

/*
 * Adds the build's compilation units to the case, and stores their blobs. If any is missing, it
 * marks the case unsupported. Returns false if the blobs could not be stored.
 */
bool programs_add_units(struct programs *programs, struct store *store, uint32_t build,
                        int64_t device, struct test_case *test);

void programs_free(struct programs *programs);
