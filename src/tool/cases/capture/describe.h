// SPDX-License-Identifier: MIT
/* Makes a case's description from the events of its launch. */
#pragma once
#include "tool/cases/capture/manifest.h"
#include "tool/reader/addresses.h"

/* Takes a `region` event. A launch's regions come before its `launch` event. */
void describe_region(struct test_case *test, const struct region_event *region, uint32_t **indices);

/*
 * Takes the `launch` event, and puts the regions in their places among the arguments. `indices`,
 * which is on the heap, then gives each argument's number in the events.
 */
void describe_launch(struct test_case *test, const struct catalog *catalog,
                     const struct launch_event *launch, uint32_t **indices);

/* Sets the case's `doubt` if an input seems to point into an allocation that was not captured. */
void describe_strays(struct test_case *test, const struct addresses *live, const char *name,
                     struct span input);

/* Marks the case as unsupported, unless it already has a reason. */
void mark_unsupported(struct test_case *test, const char *name, const char *reason);
