// SPDX-License-Identifier: MIT
/*
 * The only way in which code inside the traced program speaks: when it has no trace to say it
 * in.
 */
#pragma once

#include "base/basics.h"

/* Writes one line to standard error, without touching stdio's state or errno. */
void notice(const char *format, ...) PRINTF_LIKE(1, 2);
