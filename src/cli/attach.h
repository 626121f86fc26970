// SPDX-License-Identifier: MIT
/* flyrec record --pid */
#pragma once

#include "cli/command.h"

/* Returns the exit status. */
int record_running_program(const struct request *request);
