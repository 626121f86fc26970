// SPDX-License-Identifier: MIT
/* Reads an inspection's regions with double buffering: one piece is read while one is digested. */
#pragma once
#include "inproc/tracer/opencl/command.h"
#include "inproc/tracer/opencl/copies.h"

/* Reads one moment of the inspection in pieces that wait for `after`, and blocks for each. */
void streaming_inspect(const struct opencl_command *command, struct inspection *inspection,
                       enum moment when, struct wait_list after);
