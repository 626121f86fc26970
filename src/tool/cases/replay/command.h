// SPDX-License-Identifier: MIT
/* flyrec replay */
#pragma once

#include "tool/options/command.h"

/* Whether the invocation is one of flyrec replay that opens drivers, and so needs the runner. */
bool replay_runs_cases(const struct invocation *invocation);
