// SPDX-License-Identifier: MIT
/* Reads an inspection's regions in pieces, each while the one before is looked at. */
#pragma once
#include "intercept/inspection.h"
#include "intercept/opencl/copies.h"

/* Returns when all is read, which begins behind `after`. */
void streaming_inspect(const struct route *route, cl_command_queue queue,
                       struct inspection *inspection, enum moment when, struct wait_list after);
