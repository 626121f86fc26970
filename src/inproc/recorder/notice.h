// SPDX-License-Identifier: MIT
/* How code inside the traced program tells the user what it cannot put into a trace. */
#pragma once

#include "shared/base/basics.h"

/* Writes one line to standard error if that has room, without touching stdio's state or errno. */
void notice(const char *format, ...) PRINTF_LIKE(1, 2);
