// SPDX-License-Identifier: MIT
/* From an arena that is not being drained for this purpose, or from a dump, to a trace. */
#pragma once

#include "tool/options/command.h"

/* For the request's operand. Returns the exit status. */
int recover_operand(struct request *request);
