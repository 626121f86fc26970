// SPDX-License-Identifier: MIT
/*
 * Estimates how much of a launch's time went to its trace points. The same launch never runs
 * without them, so the estimate is their number times the usual cost of one.
 */
#pragma once

#include "tool/diagnose/findings.h"
#include "tool/reader/reader.h"

struct launch_points {
    uint64_t count, cost_ns;
};

/* The state of point_cost_analysis. */
struct point_cost {
    struct map by_command; /* of struct launch_points, until the launch has ended */
    /* The launch whose points took the largest share. A busy machine only makes shares smaller. */
    struct text name;
    struct launch_points points;
    uint64_t device_ns;
    double share;
};

extern const struct analysis point_cost_analysis;

/* Adds what it has found to LAYER_OVERHEAD: a fault, a hint or nothing. */
void examine_point_cost(struct findings *findings, struct point_cost *cost);
