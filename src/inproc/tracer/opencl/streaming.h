// SPDX-License-Identifier: MIT
/* Reads an inspection's regions in pieces, each while the one before is looked at. */
#pragma once
#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/copies.h"

/* Reads one moment of the inspection in pieces, behind `after`, and waits for each. */
void streaming_inspect(const struct command *command, struct inspection *inspection,
                       enum moment when, struct wait_list after);
