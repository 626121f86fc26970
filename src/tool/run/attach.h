// SPDX-License-Identifier: MIT
/* flyrec record --pid */
#pragma once

#include "tool/run/run.h"

/* Returns the exit status. */
int record_running_program(const struct run_options *options);
