// SPDX-License-Identifier: MIT
/* Writing to the program's standard error without harming the program. */
#pragma once

#include <stddef.h>

/* Notes which file descriptor 2 is now. Call it when the library is loaded. */
void standard_error_remember(void);

/*
 * Raises no signal, and may change errno. It writes nothing if descriptor 2 may have become a file
 * of data, as it does when a program closes all descriptors and opens others.
 */
void standard_error_write(const char *line, size_t length);
