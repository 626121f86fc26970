// SPDX-License-Identifier: MIT
/* What to try when a name does not lead to a trace. */
#pragma once

#include "shared/base/basics.h"

/* For a file that begins with these bytes: the end of a message, or "". */
const char *advice_on_start(const char *bytes, size_t size);

/* Of a recording under that name that has not been finished. On the heap, or NULL. */
char *newest_spool_of(const char *path);

/* The same, if the file is there and the spool was written after it. */
char *spool_newer_than(const char *path);

/* For a file that could not be opened: if there is only its spool, the error says that instead. */
void advise_on_spool(const char *path, struct error *error);
