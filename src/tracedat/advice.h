// SPDX-License-Identifier: MIT
/* Advice for error messages about a path that is not a trace. */
#pragma once

#include "shared/base/basics.h"

/* Returns advice to append to a message about a file that begins with these bytes, or "". */
const char *advice_on_start(const char *bytes, size_t size);

/* The path of the newest spool of an unfinished recording to `path`. On the heap, or NULL. */
char *newest_spool_of(const char *path);

/* Like newest_spool_of(), but only if `path` exists and the spool is newer. */
char *spool_newer_than(const char *path);

/* Call it after a failed open(). If only the file's spool exists, it replaces the error. */
void advise_on_spool(const char *path, struct error *error);
