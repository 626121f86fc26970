// SPDX-License-Identifier: MIT
/* How code inside the traced program tells the user what it cannot put into a trace. */
#pragma once

#include "shared/base/basics.h"

/* Notes which file descriptor 2 is now. Call it when the library is loaded. */
void notice_remember_stderr(void);

/* No more notices: they would be about a collector that the program has not asked for. */
void notice_keep_quiet(void);

/*
 * Writes one line to standard error, without touching stdio or errno and without raising a signal.
 * It writes nothing if that would block, or if descriptor 2 may have been reused for a data file.
 */
void notice(const char *format, ...) PRINTF_LIKE(1, 2);
