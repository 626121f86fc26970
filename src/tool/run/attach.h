// SPDX-License-Identifier: MIT
/* flyrec record --pid */
#pragma once

#include "tool/options/command.h"

/* Returns the exit status. */
int record_running_program(const struct request *request);
