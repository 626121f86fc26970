// SPDX-License-Identifier: MIT
/* What a run's programs were built from. It waits in a nameless file until a case needs it. */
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

/* It heeds `code`, `build`, and the losses that may have cut them short. */
void programs_feed(struct programs *programs, const struct event *event);

/*
 * Gives the case the units of that build, with their blobs, or else marks it unsupported. False if
 * the store could not take them.
 */
bool programs_give(struct programs *programs, struct store *store, uint32_t build, int64_t device,
                   struct test_case *test);

void programs_free(struct programs *programs);
